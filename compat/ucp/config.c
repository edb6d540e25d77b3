/* Reading and changing a configuration. Any name is accepted, as programs take a refusal for a
 * fatal error, but only those of config.h are kept. */
#include "config.h"

#include <ctype.h>

static const char prefix[] = "UCX_";
static const char *const names[CONFIG_COUNT] = {"TLS", "NET_DEVICES"};

/* An empty value says nothing. */
ucs_status_t ucp_config_modify(ucp_config_t *config, const char *name, const char *value)
{
    if (!config || !name || !value)
        return INVALID("ucp_config_modify was given NULL");
    for (size_t i = 0; i < CONFIG_COUNT && *value; i++) {
        if (strcmp(name, names[i]) != 0)
            continue;
        char *copy = strdup(value);
        if (!copy)
            return NO_MEMORY("a setting");
        free(config->values[i]);
        config->values[i] = copy;
    }
    return UCS_OK;
}

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}

/* Its lines are UCX_NAME=VALUE. A file that is missing says nothing. */
static ucs_status_t read_file(ucp_config_t *config, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return UCS_OK;
    ucs_status_t status = UCS_OK;
    char *line = NULL;
    for (size_t capacity = 0; status == UCS_OK && getline(&line, &capacity, file) > 0;) {
        char *value = line;
        const char *name = trim(strsep(&value, "="));
        if (value && strncmp(name, prefix, strlen(prefix)) == 0)
            status = ucp_config_modify(config, name + strlen(prefix), trim(value));
    }
    free(line);
    fclose(file);
    return status;
}

/* Reads the variables OWNER_UCX_NAME, or without an owner UCX_NAME. */
static ucs_status_t read_variables(ucp_config_t *config, const char *owner)
{
    ucs_status_t status = UCS_OK;
    for (size_t i = 0; i < CONFIG_COUNT && status == UCS_OK; i++) {
        char *variable;
        if (asprintf(&variable, "%s%s%s%s", owner, *owner ? "_" : "", prefix, names[i]) < 0)
            return NO_MEMORY("a setting");
        const char *value = secure_getenv(variable);
        free(variable);
        status = ucp_config_modify(config, names[i], value ? value : "");
    }
    return status;
}

ucs_status_t ucp_config_read(const char *env_prefix, const char *filename, ucp_config_t **config_p)
{
    ucp_config_t *config = calloc(1, sizeof *config);
    ucs_status_t status = config ? UCS_OK : NO_MEMORY("a configuration");
    for (size_t i = 0; i < CONFIG_COUNT && status == UCS_OK; i++)
        status = ucp_config_modify(config, names[i], "all");
    if (status == UCS_OK && filename)
        status = read_file(config, filename);
    if (status == UCS_OK)
        status = read_variables(config, "");
    if (status == UCS_OK && env_prefix)
        status = read_variables(config, env_prefix);
    if (status == UCS_OK)
        *config_p = config;
    else
        ucp_config_release(config);
    return status;
}

void ucp_config_release(ucp_config_t *config)
{
    for (size_t i = 0; config && i < CONFIG_COUNT; i++)
        free(config->values[i]);
    free(config);
}

void ucp_config_print(const ucp_config_t *config, FILE *stream, const char *title,
                      ucs_config_print_flags_t print_flags)
{
    if (print_flags & UCS_CONFIG_PRINT_HEADER)
        fprintf(stream, "#\n# %s\n#\n", title ? title : "");
    for (size_t i = 0; i < CONFIG_COUNT && print_flags & UCS_CONFIG_PRINT_CONFIG; i++)
        fprintf(stream, "%s%s=%s\n", prefix, names[i], config->values[i]);
}
