/* Reads the pages that most recent bursts used in one system call, before they are asked for. */
#pragma once

#include "record/branches/target_memory.h"

enum { PAGE_HISTORIES = 256 };

typedef struct {
    uint64_t address;
    uint8_t uses;          /* a bit for each of the last bursts */
    uint8_t copy_plus_one; /* where it is in `copies`, or 0 */
} PageHistory;

/* Zeroed, it is empty and ready. */
typedef struct {
    pid_t pid;
    PageHistory histories[PAGE_HISTORIES];
    size_t copy_count;
    uint8_t copies[MOST_PAGES_AT_ONCE][PAGE_BYTES];
} PageForecast;

/* Starts a burst in the thread that `memory` has entered. */
void page_forecast_begin(PageForecast *forecast, TargetMemory *memory);

bool page_forecast_read(PageForecast *forecast, TargetMemory *memory, uint64_t address,
                        uint8_t *bytes);

/* Wipes the copies. */
void page_forecast_end(PageForecast *forecast);
