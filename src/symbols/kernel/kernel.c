#include "symbols/kernel/kernel.h"

#include "base/clock.h"
#include "symbols/kernel/kallsyms.h"

#include <sys/utsname.h>
#include <unistd.h>

#define IMAGE_NAME "[kernel.kallsyms]"

/* Modules and BPF programs come and go, so the running kernel's list is read afresh this often. */
enum { MAX_AGE_SECONDS = 60 };

typedef struct {
    char *path;
    Kallsyms *symbols; /* NULL if it cannot be read */
    double opened;
} OpenList;

struct KernelNames {
    Search *search;
    char *given_path;
    OpenList copy;
    OpenList running;
};

static void close_list(OpenList *list)
{
    g_clear_pointer(&list->symbols, kallsyms_free);
    g_clear_pointer(&list->path, g_free);
}

KernelNames *kernel_names_new(Search *search, const char *kallsyms_path)
{
    KernelNames *names = g_new0(KernelNames, 1);
    names->search = search;
    names->given_path = g_strdup(kallsyms_path);
    return names;
}

void kernel_names_free(KernelNames *names)
{
    close_list(&names->copy);
    close_list(&names->running);
    g_free(names->given_path);
    g_free(names);
}

static Kallsyms *open_list(KernelNames *names, OpenList *list, const char *path)
{
    if (g_strcmp0(list->path, path) == 0)
        return list->symbols;
    close_list(list);
    g_autoptr(GError) error = NULL;
    *list = (OpenList){g_strdup(path), kallsyms_open(path, &error), monotonic_seconds()};
    if (error)
        search_warn_once(names->search, "kernel code is left unnamed: %s", error->message);
    return list->symbols;
}

bool module_is_kernel_image(const Module *module)
{
    return module->kind == MODULE_KERNEL && g_str_has_prefix(module->path, IMAGE_NAME);
}

static const Module *find_image(const Profile *profile)
{
    for (ModuleId id = 0; id < profile->modules->len; id++) {
        if (module_is_kernel_image(profile_module(profile, id)))
            return profile_module(profile, id);
    }
    return NULL;
}

static bool notes_hold_id(const char *path, const char *build_id)
{
    g_autofree char *notes = NULL;
    size_t size;
    if (!g_file_get_contents(path, &notes, &size, NULL))
        return false;
    g_autofree char *found = build_id_from_notes(notes, size);
    return build_ids_equal(found, build_id);
}

bool kernel_release_may_match(const Profile *profile)
{
    struct utsname system;
    const char *release = profile_fact(profile, FACT_KERNEL_RELEASE);
    return !release || (uname(&system) == 0 && g_str_equal(release, system.release));
}

void kernel_recognise(Profile *profile, const char *anchor, uint64_t anchor_address, uint64_t end)
{
    int64_t boot_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);
    int64_t end_ns = recorded_run_of(profile).end_ns;
    if (!anchor_address || (end_ns && end_ns < boot_ns))
        return;
    g_autoptr(Kallsyms) symbols = kallsyms_open(PROC_KALLSYMS, NULL);
    struct utsname system;
    if (symbols && kallsyms_address_of(symbols, anchor) == anchor_address &&
        kallsyms_has_boundary(symbols, end) && uname(&system) == 0) {
        profile_set_fact(profile, FACT_KERNEL_RELEASE, system.release);
        profile_set_fact(profile, FACT_MACHINE, system.machine);
    }
}

static bool is_running_kernel(const Profile *profile, const Module *image)
{
    if (image && image->build_id)
        return notes_hold_id("/sys/kernel/notes", image->build_id);
    const char *host = profile_fact(profile, FACT_HOST);
    return profile_fact(profile, FACT_KERNEL_RELEASE) && kernel_release_may_match(profile) &&
           (!host || g_str_equal(host, g_get_host_name()));
}

/* "/lib/modules/6.1/nf-nat.ko.xz" and "[nf_nat]" are both "nf_nat". */
static char *loadable_module_name(const char *path)
{
    g_autofree char *base = g_path_get_basename(path);
    const char *start = base + strspn(base, "[");
    return g_strdelimit(g_strndup(start, strcspn(start, ".]")), "-", '_');
}

/* Where the running kernel has this build of the module, or 0. */
static uint64_t current_load_address(const char *name, const char *build_id)
{
    g_autofree char *notes = g_strdup_printf("/sys/module/%s/notes/.note.gnu.build-id", name);
    g_autofree char *modules = NULL;
    if ((build_id && !notes_hold_id(notes, build_id)) ||
        !g_file_get_contents("/proc/modules", &modules, NULL, NULL))
        return 0;
    g_autofree char *start = g_strconcat(name, " ", NULL);
    g_auto(GStrv) lines = g_strsplit(modules, "\n", -1);
    for (char **line = lines; *line; line++) {
        const char *address = strstr(*line, " 0x");
        if (address && g_str_has_prefix(*line, start))
            return g_ascii_strtoull(address, NULL, 16);
    }
    return 0;
}

typedef struct {
    KernelNames *names;
    Profile *profile;
    const Module *image; /* or NULL */
    const Module *module;
    char *owner; /* the module as kallsyms calls it */
    const LocationId *locations;
    size_t count;
} KernelNaming;

/* What to add to a recorded address of the image, to undo KASLR. */
static bool find_image_shift(const Module *image, Kallsyms *symbols, uint64_t *shift)
{
    *shift = 0;
    if (!image || !image->anchor || !image->anchor_address)
        return true;
    uint64_t address = kallsyms_address_of(symbols, image->anchor);
    *shift = address - image->anchor_address;
    return address != 0;
}

/* Returns how many locations are still unnamed. A NULL `owner` takes symbols of any. */
static size_t name_from(const KernelNaming *naming, Kallsyms *symbols, uint64_t shift,
                        const char *owner)
{
    size_t unnamed = 0;
    for (size_t i = 0; i < naming->count; i++) {
        const Location *location = profile_location(naming->profile, naming->locations[i]);
        if (location->frame_count > 0)
            continue;
        const char *found_owner;
        const char *name = kallsyms_find(symbols, location->offset + shift, &found_owner);
        if (name && (!owner || g_str_equal(owner, found_owner))) {
            g_autofree char *readable = demangle(name);
            profile_set_frames(naming->profile, naming->locations[i], &(Frame){readable}, 1);
        } else {
            unnamed++;
        }
    }
    return unnamed;
}

static size_t name_from_list(const KernelNaming *naming, Kallsyms *symbols, const char *path,
                             bool is_running)
{
    uint64_t shift;
    if (!symbols)
        return 0;
    if (kallsyms_is_empty(symbols) || !find_image_shift(naming->image, symbols, &shift)) {
        search_warn_once(naming->names->search,
                         "kernel code is left unnamed: %s does not show the kernel's addresses; "
                         "read it as root, or see the sysctl kernel.kptr_restrict",
                         path);
        return 0;
    }
    /* Code outside the image moves on its own, so a list from another boot cannot place it. */
    if (naming->module == naming->image)
        return name_from(naming, symbols, shift, shift == 0 ? NULL : "");
    if (!is_running || !naming->module->anchor_address)
        return shift == 0 ? name_from(naming, symbols, 0, naming->owner) : 0;
    uint64_t address = current_load_address(naming->owner, naming->module->build_id);
    return address
               ? name_from(naming, symbols, address - naming->module->anchor_address, naming->owner)
               : 0;
}

static void name_from_running_kernel(const KernelNaming *naming)
{
    OpenList *list = &naming->names->running;
    bool is_old = list->path && monotonic_seconds() - list->opened > MAX_AGE_SECONDS;
    if (is_old) {
        /* The image never changes, so what lies in it needs no new reading. */
        uint64_t shift;
        if (list->symbols && naming->module == naming->image &&
            find_image_shift(naming->image, list->symbols, &shift) &&
            name_from(naming, list->symbols, shift, "") == 0)
            return;
        close_list(list);
    }
    name_from_list(naming, open_list(naming->names, list, PROC_KALLSYMS), PROC_KALLSYMS, true);
}

/* perf's copy is of some earlier boot, but is quicker to read than the kernel's own list. */
static bool name_from_perf_cache(const KernelNaming *naming, size_t *unnamed)
{
    if (naming->module != naming->image || !naming->image->anchor_address)
        return false;
    g_autofree char *path = search_cached_kallsyms(naming->names->search, naming->image->build_id);
    if (!path || !g_file_test(path, G_FILE_TEST_IS_REGULAR) || access(path, R_OK) != 0)
        return false;
    Kallsyms *symbols = open_list(naming->names, &naming->names->copy, path);
    uint64_t shift;
    if (!symbols || !find_image_shift(naming->image, symbols, &shift))
        return false;
    *unnamed = name_from(naming, symbols, shift, "");
    return true;
}

void kernel_names_apply(KernelNames *names, Profile *profile, ModuleId module_id,
                        const LocationId *locations, size_t count)
{
    const Module *module = profile_module(profile, module_id);
    size_t unnamed = 0;
    for (size_t i = 0; i < count; i++)
        unnamed += profile_location(profile, locations[i])->frame_count == 0;
    if (unnamed == 0 || g_str_has_prefix(module->path, "[guest"))
        return;
    g_autofree char *owner = loadable_module_name(module->path);
    const Module *image = module_is_kernel_image(module) ? module : find_image(profile);
    KernelNaming naming = {names, profile, image, module, owner, locations, count};
    if (names->given_path) {
        name_from_list(&naming, open_list(names, &names->copy, names->given_path),
                       names->given_path, false);
        return;
    }
    bool was_cached = name_from_perf_cache(&naming, &unnamed);
    if (unnamed > 0 && is_running_kernel(profile, image))
        name_from_running_kernel(&naming);
    else if (!was_cached && unnamed == count)
        search_warn_once(names->search,
                         "kernel code is left unnamed: %s; give a copy of that kernel's "
                         "/proc/kallsyms with --kallsyms",
                         (image && image->build_id) || profile_fact(profile, FACT_KERNEL_RELEASE)
                             ? "it was not recorded on the running kernel"
                             : "the recording does not say which kernel it is of");
}
