/* Says whether this machine has a GPU that CUDA can use, and if not, why. */
#include "perf/gpu.h"
#include "support/check.h"

int main(void)
{
    const char *failure = gpu_open();
    if (failure)
        skip_because(failure);
    return 0;
}
