/* Configurations and contexts. */
#include "pair.h"

#include <unistd.h>

static const ucp_params_t tagged = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                    .features = UCP_FEATURE_TAG};

/* The context's transports, read from its description as Open MPI reads them. TCP on an interface
 * other than the loopback is "net". */
static const char *transports_of(const ucp_config_t *config)
{
    static char found[256];
    ucp_context_h context;
    if (ucp_init(&tagged, config, &context) == UCS_ERR_NO_DEVICE)
        return "none";
    FILE *file = tmpfile();
    ucp_context_print_info(context, file);
    ucp_cleanup(context);
    rewind(file);
    found[0] = '\0';
    for (char line[256], name[65], device[65]; fgets(line, sizeof line, file);) {
        if (sscanf(line, "# resource %*s : md %*s dev %*s flags -- %64[^/ ]/%64s", name, device) <
            2)
            continue;
        const char *kind = strcmp(name, "tcp") == 0 && strcmp(device, "lo") != 0 ? "net" : name;
        if (!strstr(found, kind))
            snprintf(found + strlen(found), sizeof found - strlen(found), "%s%s", *found ? " " : "",
                     kind);
    }
    fclose(file);
    return found;
}

static void check_variables(const char *tls, const char *devices, const char *expected)
{
    setenv("UCX_TLS", tls, 1);
    setenv("UCX_NET_DEVICES", devices, 1);
    assert_string_equal(transports_of(NULL), expected);
    unsetenv("UCX_TLS");
    unsetenv("UCX_NET_DEVICES");
}

TEST(ucx_tls_chooses_transports_by_their_aliases)
{
    static const char *const cases[][2] = {
        {"all", "self shm tcp"},    {"", "self shm tcp"},     {"sm", "self shm"},
        {"tcp,self", "self tcp"},   {"rc,SYSV", "self shm"},  {"^shm", "self tcp"},
        {"^posix", "self shm tcp"}, {"^tcp,cma", "self shm"}, {"^posix,sysv", "self tcp"},
        {"\\tcp,cuda", "self tcp"}, {"self", "self"},         {"rc_x", "none"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        check_variables(cases[i][0], "lo", cases[i][1]);
}

TEST(ucx_net_devices_chooses_among_the_interfaces_that_are_here)
{
    check_variables("tcp", "absent0:1,lo", "self tcp");
    check_variables("all", "absent0:1", "self shm");
    check_variables("tcp", "absent0:1", "none");
    setenv("UCX_NET_DEVICES", "^lo", 1);
    assert_null(strstr(transports_of(NULL), "tcp"));
    unsetenv("UCX_NET_DEVICES");
}

/* The guest of the RDMA tests has this port. */
TEST(rdma_aliases_choose_verbs_where_there_is_a_card)
{
    bool has_card = access("/sys/class/infiniband/rxe0", F_OK) == 0;
    check_variables("rc_x", "rxe0:1,lo", has_card ? "self verbs tcp" : "none");
    check_variables("dc,sm", "rxe0:1,lo", has_card ? "self shm verbs tcp" : "self shm");
    check_variables("^ud,sm", "rxe0:1,lo", has_card ? "self verbs tcp" : "self tcp");
    check_variables("^ib,sm", "rxe0:1,lo", "self tcp");
    check_variables("tcp", "rxe0:1", "none");
}

TEST(plaits_own_variables_win)
{
    setenv("PLAIT_TRANSPORTS", "tcp", 1);
    setenv("PLAIT_DEVICES", "lo", 1);
    check_variables("rc,sm", "absent0:1", "self tcp");
    unsetenv("PLAIT_TRANSPORTS");
    unsetenv("PLAIT_DEVICES");
}

static void check_read(const char *prefix, const char *path, const char *expected)
{
    ucp_config_t *config;
    assert_ucs(ucp_config_read(prefix, path, &config), UCS_OK);
    assert_ucs(ucp_config_modify(config, "NO_SUCH_NAME", "1"), UCS_OK);
    assert_ucs(ucp_config_modify(config, "NET_DEVICES", "lo"), UCS_OK);
    assert_string_equal(transports_of(config), expected);
    ucp_config_release(config);
}

TEST(a_prefix_wins_over_a_variable_and_that_over_a_file)
{
    FILE *file = tmpfile();
    char path[64];
    fputs("# UCX_TLS=self\n UCX_TLS = tcp \n", file);
    fflush(file);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    check_read(NULL, path, "self tcp");
    setenv("UCX_TLS", "sm", 1);
    setenv("MINE_UCX_TLS", "self", 1);
    check_read(NULL, path, "self shm");
    check_read("MINE", path, "self");
    fclose(file);
    check_read("OTHER", path, "self shm");
    unsetenv("UCX_TLS");
    unsetenv("MINE_UCX_TLS");
}

TEST(any_version_and_unknown_fields_are_accepted)
{
    ucp_params_t params = tagged;
    ucp_context_h context;
    unsigned version[3];
    params.field_mask |= UINT64_C(1) << 60;
    assert_ucs(ucp_init_version(1, 99, &params, NULL, &context), UCS_OK);
    ucp_cleanup(context);
    params.features |= LATER_FEATURE_DEVICE;
    assert_ucs(ucp_init(&params, NULL, &context), UCS_ERR_UNSUPPORTED);
    ucp_get_version(&version[0], &version[1], &version[2]);
    assert_true(version[0] == 1 && version[1] == 22);
    assert_string_equal(ucp_get_version_string(), "1.22.0");
}

TEST(objects_are_described_for_people)
{
    char *text;
    size_t size;
    ucp_config_t *config;
    FILE *stream = open_memstream(&text, &size);
    assert_ucs(ucp_config_read(NULL, NULL, &config), UCS_OK);
    ucp_config_print(config, stream, "title", UCS_CONFIG_PRINT_CONFIG | UCS_CONFIG_PRINT_HEADER);
    ucp_config_release(config);
    ucp_worker_print_info(near.worker, stream);
    ucp_ep_print_info(near.ep, stream);
    ucp_mem_print_info("2k,host", near.context, stream);
    ucp_mem_print_info("2k,cuda", near.context, stream);
    fclose(stream);
    static const char *const parts[] = {"# title",    "UCX_TLS=all", "UCP worker",
                                        "shm/memory", "2048 bytes",  "cannot allocate '2k,cuda'"};
    for (size_t i = 0; i < COUNT(parts); i++)
        assert_contains(text, parts[i]);
    free(text);
}

int main(int argc, char **argv)
{
    static const struct CMUnitTest tests[] = {
        PAIRED(ucx_tls_chooses_transports_by_their_aliases),
        PAIRED(ucx_net_devices_chooses_among_the_interfaces_that_are_here),
        PAIRED(rdma_aliases_choose_verbs_where_there_is_a_card),
        PAIRED(plaits_own_variables_win),
        PAIRED(a_prefix_wins_over_a_variable_and_that_over_a_file),
        PAIRED(any_version_and_unknown_fields_are_accepted),
        PAIRED(objects_are_described_for_people),
    };
    choose_transport(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
