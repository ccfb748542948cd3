// Touches one block from each kind of allocator. A comment gives the pages that a line's block has.
#include <cstdlib>
#include <new>
#include <sys/mman.h>
#include <vector>

constexpr size_t PAGE = 4096;

static void touch(void *block, size_t pages)
{
    for (size_t page = 0; page < pages; page++)
        static_cast<volatile char *>(block)[page * PAGE] = 1;
}

static bool failure_still_throws()
{
    try {
        volatile size_t too_much = size_t(1) << 60;
        touch(new char[too_much], 1);
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

extern "C" int allocate()
{
    touch(calloc(600, PAGE), 600);               // 600
    touch(realloc(malloc(8), 700 * PAGE), 700);  // 700
    touch(aligned_alloc(PAGE, 800 * PAGE), 800); // 800
    touch(new char[900 * PAGE], 900);            // 900
    std::vector<char> vector(1000 * PAGE);       // 1000
    touch(vector.data(), 1000);
    for (int round = 0; round < 3; round++) {
        void *block = mmap(nullptr, 400 * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0); // 1200
        touch(block, 400);
        munmap(block, 400 * PAGE);
    }
    return failure_still_throws() ? 0 : 1;
}

int main()
{
    return allocate();
}
