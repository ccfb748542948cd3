/*
 * How windows and roll-ups are kept (docs/internals.md has the fields). Each is read again to be
 * rolled up, and for every flame graph, so it is the profile's own arrays, which load without a
 * look-up.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

GBytes *content_pack(const Profile *profile);

/* The profile lacks its indexes, so it is fit only for profile_merge() to read. */
Profile *content_unpack(const void *packed, size_t size, GError **error);
