/* Takes finished windows into the history, and keeps that within its bounds. One thread's. */
#pragma once

#include "daemon/collect/sampler.h"

typedef struct Keeper Keeper;

Keeper *keeper_new(Context *context);
void keeper_free(Keeper *keeper);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Keeper, keeper_free)

/* False if the window was dropped, which is logged. A full disk pauses the daemon. */
bool keeper_take(Keeper *keeper, const Window *window);

/* Rolls up and expires, if that is due. */
void keeper_tidy(Keeper *keeper);

const Sandbox *keeper_parser(const Keeper *keeper);
