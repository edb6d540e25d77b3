/* A main in place of libFuzzer's, for any compiler. It runs the files that it is given, with the
 * simulator's trace, or else the target's seeds. */
#include "fuzz/fuzz.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    static uint8_t bytes[MIB];
    LLVMFuzzerInitialize(&argc, &argv);
    tracing = argc > 1;
    if (argc == 1)
        fuzz_give_seeds();
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "re");
        REQUIRE(file, "%s cannot be read", argv[i]);
        size_t size = fread(bytes, 1, sizeof bytes, file);
        fclose(file);
        LLVMFuzzerTestOneInput(bytes, size);
    }
    return EXIT_SUCCESS;
}
