/* Notices a command that is a server, or a load on a running one, and words the line to use. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef enum {
    GUESS_NONE,
    GUESS_SERVER, /* it only listens and waits, and will never end */
    GUESS_CLIENT, /* it talks to a server of this machine that it did not start */
} GuessKind;

typedef struct FirstGuess FirstGuess;

/* `supervisor` is that of the running command `argv`, which must outlive this. */
FirstGuess *first_guess_new(pid_t supervisor, char *const *argv);
void first_guess_free(FirstGuess *guess);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FirstGuess, first_guess_free)

/* Call it often while the command runs; it looks ever more rarely. */
GuessKind first_guess_look(FirstGuess *guess);

/* What was noticed, and the command to type instead; or NULL. */
const char *first_guess_advice(const FirstGuess *guess);
