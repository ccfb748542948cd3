#include "record/numa/observer.h"

#include "record/numa/operand.h"
#include "symbols/symbolizer.h"

#include <sys/uio.h>

typedef struct {
    ProcessMemory *memory;
    size_t thread_count;
} Process;

struct Observer {
    ObserverOptions with;
    GHashTable *processes; /* by pid */
    GHashTable *threads;   /* the living, by tid; the tally owns them */
    GArray *operands;      /* of Operand */
    IdTable operand_index; /* by location */
};

static void process_free(void *data)
{
    Process *process = data;
    process_memory_free(process->memory);
    g_free(process);
}

Observer *observer_new(const ObserverOptions *options)
{
    Observer *observer = g_new0(Observer, 1);
    observer->with = *options;
    observer->processes = g_hash_table_new_full(NULL, NULL, NULL, process_free);
    observer->threads = g_hash_table_new(NULL, NULL);
    observer->operands = g_array_new(FALSE, FALSE, sizeof(Operand));
    return observer;
}

void observer_free(Observer *observer)
{
    g_hash_table_unref(observer->processes);
    g_hash_table_unref(observer->threads);
    g_array_unref(observer->operands);
    id_table_clear(&observer->operand_index);
    g_free(observer);
}

static Process *find_process(const Observer *observer, uint32_t pid)
{
    return g_hash_table_lookup(observer->processes, GUINT_TO_POINTER(pid));
}

static Process *process_of(Observer *observer, uint32_t pid)
{
    Process *process = find_process(observer, pid);
    if (!process) {
        process = g_new(Process, 1);
        *process = (Process){process_memory_new()};
        g_hash_table_insert(observer->processes, GUINT_TO_POINTER(pid), process);
    }
    return process;
}

static RecordedThread *thread_of(Observer *observer, uint32_t pid, uint32_t tid, uint64_t time)
{
    RecordedThread *thread = g_hash_table_lookup(observer->threads, GUINT_TO_POINTER(tid));
    if (!thread) {
        thread = recorded_thread_new(pid, tid, time);
        g_ptr_array_add(observer->with.tally->threads, thread);
        g_hash_table_insert(observer->threads, GUINT_TO_POINTER(tid), thread);
        process_of(observer, pid)->thread_count++;
    }
    thread->last_time = MAX(thread->last_time, time);
    return thread;
}

static void forget_memory(Observer *observer, Process *process)
{
    numa_tally_settle(observer->with.tally);
    process_memory_subtract(process->memory, observer->with.tally->pages);
    process_memory_free(process->memory);
    process->memory = process_memory_new();
}

void observer_take_allocations(Observer *observer, uint64_t until)
{
    Allocations *allocations = observer->with.allocations;
    for (Allocation next; allocations && allocations_next(allocations, until, &next);) {
        Process *process = find_process(observer, next.pid);
        Block block = {next.address, saturating_add(next.address, next.size), next.time};
        if (process && !next.return_address) {
            process_memory_release(process->memory, block.start, block.end);
        } else if (process) {
            PerfSample when = {.pid = next.pid, .tid = next.pid, .time = next.time};
            locator_enter(observer->with.locator, &when);
            block.site = locator_user(observer->with.locator, next.return_address - 1);
            process_memory_allocate(process->memory, &block);
        }
    }
}

static MemoryEvent enter(Observer *observer, const PerfSample *sample)
{
    tracker_meet(observer->with.tracker, sample);
    MemoryEvent event = {thread_of(observer, sample->pid, sample->tid, sample->time),
                         process_of(observer, sample->pid)->memory, .cpu = sample->cpu};
    LabelsId labels = locator_enter(observer->with.locator, sample);
    event.thread->name = profile_labels(observer->with.places, labels)->command;
    return event;
}

/* What our allocation library does to keep its log is no part of the program. */
static bool is_our_own(const Observer *observer, LocationId id)
{
    const Profile *places = observer->with.places;
    return allocations_is_library(
        profile_module(places, profile_location(places, id)->module)->path);
}

static void take_fault(Observer *observer, PerfSample *sample)
{
    MemoryEvent event = enter(observer, sample);
    /* For a fault in a system call, the one register that was sampled tells who made the call. */
    uint64_t ip = cursor_left(&sample->registers) ? cursor_u64(&sample->registers) : sample->ip;
    event.location = locator_user(observer->with.locator, ip);
    if (is_our_own(observer, event.location))
        return;
    const Block *block = process_memory_block_at(event.memory, sample->address);
    event.site = block ? block->site : ID_NONE;
    uint64_t size = MAX(sample->data_page_size, SMALL_PAGE_SIZE);
    event.address = sample->address - sample->address % size;
    event.page_span = size / SMALL_PAGE_SIZE;
    /* Balancing faults on old pages, and a new mapping is reported along with its neighbours. */
    bool is_balancing = observer->with.tally->topology->is_balancing;
    uint64_t not_before = is_balancing && block ? block->time : UINT64_MAX;
    for (uint64_t offset = 0; offset < size; offset += SMALL_PAGE_SIZE)
        event.new_pages +=
            process_memory_touch(event.memory, event.address + offset, sample->time, not_before);
    if (event.new_pages > 0)
        g_array_append_val(observer->with.tally->batch, event);
}

static bool find_in_file(const Observer *observer, const Location *location, Operand *operand)
{
    const Module *module = profile_module(observer->with.places, location->module);
    g_autoptr(ElfFile) file = symbolizer_find_binary(observer->with.symbolizer, module);
    if (!file || location->offset >= elf_file_size(file))
        return false;
    size_t before = MIN(location->offset, OPERAND_BYTES_BEFORE);
    size_t size = before + MIN(elf_file_size(file) - location->offset, OPERAND_BYTES_AFTER);
    g_autoptr(GBytes) code = elf_file_read(file, location->offset - before, size);
    if (code)
        *operand = operand_find(g_bytes_get_data(code, NULL), size, before);
    return code != NULL;
}

static Operand find_in_process(const PerfSample *sample)
{
    uint8_t code[OPERAND_BYTES_BEFORE + OPERAND_BYTES_AFTER];
    size_t before = MIN(sample->ip % SMALL_PAGE_SIZE, OPERAND_BYTES_BEFORE);
    struct iovec local = {code, before + OPERAND_BYTES_AFTER};
    struct iovec remote = {(void *)(uintptr_t)(sample->ip - before), local.iov_len};
    ssize_t size = process_vm_readv((pid_t)sample->pid, &local, 1, &remote, 1, 0);
    return size > (ssize_t)before ? operand_find(code, size, before) : (Operand){OPERAND_UNKNOWN};
}

/* A file's code is decoded once for each sampled address; other code can change. */
static Operand operand_at(Observer *observer, const PerfSample *sample)
{
    LocationId id = locator_user(observer->with.locator, sample->ip);
    const Location *location = profile_location(observer->with.places, id);
    if (profile_module(observer->with.places, location->module)->kind != MODULE_ELF)
        return find_in_process(sample);
    uint32_t index = id_table_intern(&observer->operand_index, id, 0, observer->operands->len);
    if (index == observer->operands->len) {
        Operand operand;
        if (!find_in_file(observer, location, &operand))
            operand = find_in_process(sample);
        g_array_append_val(observer->operands, operand);
    }
    return g_array_index(observer->operands, Operand, index);
}

static void take_tick(Observer *observer, PerfSample *sample)
{
    NumaTally *tally = observer->with.tally;
    MemoryEvent event = enter(observer, sample);
    uint64_t registers[OPERAND_REGISTERS];
    cursor_copy(&sample->registers, registers, sizeof registers);
    Operand operand = {OPERAND_UNKNOWN};
    if (!sample->registers.failed && sample->register_abi == PERF_SAMPLE_REGS_ABI_64)
        operand = operand_at(observer, sample);
    event.location = locator_user(observer->with.locator, sample->ip + operand.distance);
    if (is_our_own(observer, event.location))
        return;
    OperandKind kind = operand_address(&operand, registers, &event.address);
    tally->sampling.samples++;
    if (kind == OPERAND_ON_STACK) {
        tally->sampling.on_stack++;
    } else if (kind == OPERAND_UNKNOWN) {
        tally->sampling.without_address++;
        numa_tally_counts(tally, event.location)->without_address++;
    } else {
        const Block *block = process_memory_block_at(event.memory, event.address);
        event.site = block ? block->site : ID_NONE;
        g_array_append_val(tally->batch, event);
    }
}

static void take_exit(Observer *observer, const PerfRecord *record, uint64_t time)
{
    Cursor body = record->body;
    uint32_t pid = cursor_u32(&body);
    cursor_skip(&body, sizeof(uint32_t));
    void *tid = GUINT_TO_POINTER(cursor_u32(&body));
    RecordedThread *thread = g_hash_table_lookup(observer->threads, tid);
    Process *process = find_process(observer, pid);
    if (!thread || !process)
        return;
    thread->last_time = MAX(thread->last_time, time);
    g_hash_table_remove(observer->threads, tid);
    if (--process->thread_count == 0) {
        forget_memory(observer, process);
        g_hash_table_remove(observer->processes, GUINT_TO_POINTER(pid));
    }
}

static void take_change(Observer *observer, const Change *change)
{
    if (change->kind == CHANGE_FORK || change->kind == CHANGE_EXEC)
        thread_of(observer, change->pid, change->tid, change->time);
    Process *process = find_process(observer, change->pid);
    if (process && change->kind == CHANGE_EXEC)
        forget_memory(observer, process);
    if (process && change->kind == CHANGE_MAP)
        process_memory_remap(process->memory, change->start, change->start + change->length,
                             g_str_equal(change->name, "[heap]"));
}

void observer_take_record(void *data, const PerfRecord *record)
{
    Observer *observer = data;
    const EventLayout *layout = &observer->with.timer_layout;
    uint64_t time = record_time(record, layout);
    observer_take_allocations(observer, time);
    PerfSample sample;
    Change change;
    if (record->type == PERF_RECORD_SAMPLE) {
        /* The two events share a ring, and only a fault has a period of one. */
        if (sample_decode(record, &observer->with.fault_layout, &sample) && sample.period == 1)
            take_fault(observer, &sample);
        else if (sample_decode(record, layout, &sample))
            take_tick(observer, &sample);
        return;
    }
    tracker_observe(observer->with.tracker, record, layout);
    if (record->type == PERF_RECORD_EXIT)
        take_exit(observer, record, time);
    else if (record_is_change(record) && change_decode(record, layout, &change))
        take_change(observer, &change);
}
