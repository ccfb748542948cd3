/* Writing one profile's rows: the slow half first, and then a short transaction. */
#pragma once

#include "store/history/levels.h"

typedef struct {
    const Profile *profile;
    ProfileOrigin origin; /* with its host, service and start filled in */
    GBytes *content;
    GBytes *summary;
    GBytes *split_summary; /* or NULL */
    char *hash;
    bool in_blob;
} Prepared;

void prepared_clear(Prepared *prepared);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Prepared, prepared_clear)

/* Encodes the profile, and stores its code and its blob. Call it outside any transaction. */
bool profile_prepare(Store *store, const Profile *profile, const ProfileOrigin *origin,
                     Prepared *prepared, GError **error);

/* Call it within a transaction. Returns the id, or -1. */
int64_t profile_insert(Store *store, const Prepared *prepared, int pending, GError **error);
