/*
 * A loader audit library (rtld-audit(7)) that runs or loads a stand-in wherever a program asks for
 * an installed file. It serves users who are denied a mount namespace; see trial/stand_in.h.
 */
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The first file of a set is in NAME, the second in NAME_2, and so on. */
static char *numbered_variable(const char *name, int number)
{
    char key[64];
    snprintf(key, sizeof key, "%s_%d", name, number);
    return getenv(number == 1 ? name : key);
}

static char *stand_in_for(const char *path)
{
    struct stat given;
    if (stat(path, &given) < 0)
        return NULL;
    const char *installed;
    for (int number = 1; (installed = numbered_variable("PERFSMITH_INSTALLED", number)); number++) {
        struct stat wanted;
        if (stat(installed, &wanted) == 0 && wanted.st_dev == given.st_dev &&
            wanted.st_ino == given.st_ino)
            return numbered_variable("PERFSMITH_STAND_IN", number);
    }
    return NULL;
}

/* Runs before any code of the program does. glibc gives constructors the arguments of main(). */
__attribute__((constructor)) static void redirect_program(int argc, char **argv, char **envp)
{
    (void)argc;
    const char *stand_in = stand_in_for("/proc/self/exe");
    if (stand_in) {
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
    char *stand_in = stand_in_for(name);
    return stand_in ? stand_in : (char *)name;
}
