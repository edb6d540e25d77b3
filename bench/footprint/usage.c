/* Asking malloc and /proc. */
#include "footprint/usage.h"

#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-*) */
__attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes(void);

static _Noreturn void give_up(const char *what)
{
    perror(what);
    exit(EXIT_FAILURE);
}

void usage_prepare(char **argv)
{
    static const char tunables[] = "glibc.malloc.tcache_count=0";
    const char *present = getenv("GLIBC_TUNABLES");
    if (present && strcmp(present, tunables) == 0)
        return;
    setenv("GLIBC_TUNABLES", tunables, 1);
    execv("/proc/self/exe", argv);
    give_up("/proc/self/exe");
}

size_t usage_heap(void)
{
    if (__sanitizer_get_current_allocated_bytes)
        return __sanitizer_get_current_allocated_bytes();
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

size_t usage_descriptors(void)
{
    DIR *directory = opendir("/proc/self/fd");
    if (!directory)
        give_up("/proc/self/fd");
    size_t count = 0;
    for (struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count - 1;
}

static FILE *open_file(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        give_up(path);
    return file;
}

size_t usage_mappings(void)
{
    FILE *file = open_file("/proc/self/maps");
    size_t count = 0;
    for (char rights[5]; fscanf(file, "%*s %4s%*[^\n]", rights) == 1;)
        count += rights[3] == 's' || !__sanitizer_get_current_allocated_bytes;
    fclose(file);
    return count;
}

size_t usage_shared(void)
{
    FILE *file = open_file("/proc/self/smaps");
    size_t kib = 0;
    char sharing = 0;
    for (char first[64], second[64]; fscanf(file, "%63s %63s%*[^\n]", first, second) == 2;) {
        if (strchr(first, '-')) /* A range of addresses, and its rights. */
            sharing = second[3];
        else if (sharing == 's' && strcmp(first, "Rss:") == 0)
            kib += strtoull(second, NULL, 10);
    }
    fclose(file);
    return 1024 * kib;
}

size_t usage_field(const char *path, const char *name)
{
    FILE *file = open_file(path);
    char line[256];
    const char *found = NULL;
    while (!found && fgets(line, sizeof line, file))
        found = strstr(line, name);
    fclose(file);
    if (!found)
        give_up(name);
    return strtoull(found + strlen(name), NULL, 10);
}
