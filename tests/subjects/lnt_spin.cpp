// Spends its time in one hidden C++ function that has an alias.
namespace work
{
__attribute__((noinline, visibility("hidden"))) unsigned long spin(unsigned long rounds)
{
    volatile unsigned long sum = 0;
    for (unsigned long i = 0; i < rounds; i++)
        sum = sum * 3 + i;
    return sum;
}
} // namespace work

extern "C" unsigned long spin_alias(unsigned long) __attribute__((alias("_ZN4work4spinEm")));

int main(int argc, char **)
{
    return work::spin(60000000UL * argc) == 1;
}
