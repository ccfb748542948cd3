/*
 * A loader audit library (rtld-audit(7)) that runs or loads a stand-in wherever a program asks for
 * one installed file. It serves users who are denied a mount namespace; see trial/stand_in.h.
 */
#include <link.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_installed_file(const char *path)
{
    const char *installed = getenv("PERFSMITH_INSTALLED");
    struct stat wanted;
    struct stat given;
    return installed && stat(installed, &wanted) == 0 && stat(path, &given) == 0 &&
           wanted.st_dev == given.st_dev && wanted.st_ino == given.st_ino;
}

/* Runs before any code of the program does. glibc gives constructors the arguments of main(). */
__attribute__((constructor)) static void redirect_program(int argc, char **argv, char **envp)
{
    (void)argc;
    const char *stand_in = getenv("PERFSMITH_STAND_IN");
    if (stand_in && is_installed_file("/proc/self/exe")) {
        execve(stand_in, argv, envp);
        _exit(126);
    }
}

unsigned la_version(unsigned version)
{
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

/* Called with each path at which the loader is about to look for a library. */
char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    (void)cookie;
    (void)flag;
    char *stand_in = getenv("PERFSMITH_STAND_IN");
    return stand_in && is_installed_file(name) ? stand_in : (char *)name;
}
