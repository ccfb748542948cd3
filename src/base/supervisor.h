/* The part of base/child.h that runs after fork(). Private to child.c. */
#pragma once

#include "base/child.h"

/* Bytes on the control socket: a signal's number, or one of these. */
enum { ORDER_STOP = 0xfd, ORDER_RELEASE = 0xfe, ORDER_KILL = 0xff };

typedef enum {
    LAUNCH_READY,
    LAUNCH_FORK,
    LAUNCH_PREPARE,
    LAUNCH_LIMITS,
    LAUNCH_USER,
    LAUNCH_DIRECTORY,
    LAUNCH_EXEC,
} LaunchStep;

/* Sent on the launch socket: once when ready or failed, and again if exec fails. */
typedef struct {
    LaunchStep step;
    int error_number;
    pid_t pid;
} LaunchReport;

/* Starts the command, sends its ChildResult on `control` and exits. */
G_GNUC_NORETURN void supervise(const ChildOptions *options, int control, int launch);
