#include "base/library.h"

#include <dlfcn.h>

bool library_load(const char *soname, const char *package, const LibrarySymbol *symbols,
                  void *table, GError **error)
{
    void *library = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail(error, ERROR_NOT_FOUND, "%s; install the package %s", dlerror(), package);
    for (const LibrarySymbol *symbol = symbols; symbol->name; symbol++) {
        void *function = dlsym(library, symbol->name);
        if (!function)
            return fail(error, ERROR_UNSUPPORTED, "%s has no %s; upgrade the package %s", soname,
                        symbol->name, package);
        G_STRUCT_MEMBER(void *, table, symbol->offset) = function;
    }
    return true;
}
