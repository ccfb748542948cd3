#include "record/branches/page_forecast.h"

#include "base/id_table.h"

#include <string.h>

/* Of the last eight bursts. With fewer, the wasted reads cost more than the saved calls. */
enum { USES_TO_FORECAST = 6 };

void page_forecast_begin(PageForecast *forecast, TargetMemory *memory)
{
    if (forecast->pid != memory->map->pid)
        memset(forecast->histories, 0, sizeof forecast->histories);
    forecast->pid = memory->map->pid;

    uint64_t addresses[MOST_PAGES_AT_ONCE];
    size_t count = 0;
    for (size_t i = 0; i < PAGE_HISTORIES; i++) {
        PageHistory *history = &forecast->histories[i];
        history->copy_plus_one = 0;
        if (count < MOST_PAGES_AT_ONCE && history->uses &&
            __builtin_popcount(history->uses) >= USES_TO_FORECAST &&
            target_memory_may_read(memory, history->address)) {
            addresses[count++] = history->address;
            history->copy_plus_one = count;
        }
        history->uses <<= 1;
    }
    forecast->copy_count = target_memory_read_pages(memory, addresses, count, forecast->copies[0]);
}

bool page_forecast_read(PageForecast *forecast, TargetMemory *memory, uint64_t address,
                        uint8_t *bytes)
{
    PageHistory *history = &forecast->histories[hash_mix(0, address) % PAGE_HISTORIES];
    /* A page keeps its place from passers-by for as long as it is used more than once. */
    if (history->address != address && !(history->uses & (history->uses - 1)))
        *history = (PageHistory){.address = address};
    if (history->address == address) {
        history->uses |= 1;
        if (history->copy_plus_one && history->copy_plus_one <= forecast->copy_count) {
            memcpy(bytes, forecast->copies[history->copy_plus_one - 1], PAGE_BYTES);
            return true;
        }
    }
    return target_memory_read_page(memory, address, bytes);
}

void page_forecast_end(PageForecast *forecast)
{
    explicit_bzero(forecast->copies, forecast->copy_count * PAGE_BYTES);
    forecast->copy_count = 0;
}
