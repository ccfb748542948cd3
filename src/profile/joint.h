/* Two profiles as one, matched by name, so that two builds of a program can be compared. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

enum { JOINT_BEFORE, JOINT_AFTER };

/* The metric of `before` that counts what `metric` of `after` counts. */
bool joint_match_metric(const Profile *before, const Profile *after, MetricId metric,
                        MetricId *match, GError **error);

/*
 * A profile with the metrics JOINT_BEFORE and JOINT_AFTER, from one metric of each named profile.
 * It has one location for each function; threads keep only their names. A binary of `before` takes
 * the path of the one in `after` with the same path, else file name, else most of its functions.
 */
Profile *joint_new(const Profile *before, MetricId before_metric, const Profile *after,
                   MetricId after_metric, bool inlined);

/* What the joint profile counts: the event of `after`, but of two kinds of fraction the finer. */
const char *joint_metric_name(const Metric *before, const Metric *after);

/* The name without what changes from build to build: ".isra.0", ".cold", Rust's hash. */
char *joint_stable_name(const char *function);
