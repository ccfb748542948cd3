/*
 * How slow the machine was during each traced run, judged by the run's own functions. A slow spell
 * slows them all, while a change of the program slows a few, so a median over them tells the two
 * apart.
 */
#pragma once

#include "measure/trace/sides.h"

typedef struct Paces Paces;

/* `strata` is of Stratum, each one input's traced runs. `voters` names the functions to go by. */
Paces *paces_new(const GArray *strata, const GPtrArray *voters);
void paces_free(Paces *paces);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Paces, paces_free)

/* A series with each run's pace: a logarithm, about the mean of the run's stratum. */
GArray *paces_of(const Paces *paces, const GPtrArray *runs);

/* How much further apart the two builds' paces are than those of repeated runs of one. */
double paces_gap(const Paces *paces);
