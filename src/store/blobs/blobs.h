/*
 * Content-addressed blobs. The table `blobs` says where each one is kept. Its row is written
 * before the content and removed after it, so a kill leaves nothing that a sweep cannot find.
 */
#pragma once

#include "store/blobs/place.h"
#include "store/store.h"

/* The numbers are stored. */
typedef enum {
    BLOBS_IN_FILES = 0,
    BLOBS_IN_DATABASE = 1,
    BLOBS_IN_S3 = 2,
    BLOB_PLACE_COUNT,
} BlobPlaceId;

bool blobs_open(Store *store, GError **error);
void blobs_close(Store *store);

/* `hash` is the SHA-256 of `content`. Call it outside any transaction. */
bool blob_put(Store *store, const char *hash, GBytes *content, GError **error);
GBytes *blob_get(Store *store, const char *hash, GError **error);

typedef struct {
    uint64_t candidates;
    uint64_t candidate_bytes;
} BlobCounts;

/*
 * Removes blobs that nothing refers to and that were last put before `touched_before_ns`. Unless
 * its attempt came after `tried_after_ns`, a candidate goes if it failed a gate, or if it is a
 * daemon's and the history has neither it nor its original.
 */
bool blobs_sweep(Store *store, int64_t touched_before_ns, int64_t tried_after_ns,
                 BlobCounts *removed, const Monitor *monitor, GError **error);
