/*
 * Content-addressed blobs. The table `blobs` says where each one is kept. Its row is written
 * before the content and removed after it, so a kill leaves nothing that a sweep cannot find.
 */
#pragma once

#include "store/db/db.h"
#include "store/store.h"

/* The numbers are stored. */
typedef enum {
    BLOBS_IN_FILES = 0,
    BLOBS_IN_DATABASE = 1,
    BLOBS_IN_S3 = 2,
    BLOB_PLACE_COUNT,
} BlobPlaceId;

/* Content moves in pieces of at most this size, so memory does not grow with a blob. */
enum { BLOB_CHUNK_SIZE = 1 << 20 };

/* Takes a blob's content, piece by piece. */
typedef struct {
    bool (*write)(void *data, const void *bytes, size_t size, GError **error);
    void *data;
} BlobSink;

/* A blob on its way in: bytes in memory, or else a file. */
typedef struct {
    const char *hash;
    uint64_t size;
    const uint8_t *bytes;
    int fd;
    const char *name; /* for messages */
} BlobSource;

/* Reads exactly `size` bytes at `offset`. */
bool blob_source_read(const BlobSource *source, uint64_t offset, void *into, size_t size,
                      GError **error);

/* Gives the sink the whole source, and fails if that no longer has its hash. */
bool blob_source_drain(const BlobSource *source, const BlobSink *sink, GError **error);

/* A sink that appends to an AtomicFile. */
bool blob_write_to_file(void *file, const void *bytes, size_t size, GError **error);

typedef struct BlobPlace BlobPlace;
struct BlobPlace {
    /* Whole or not at all, and only if the content has the hash. */
    bool (*put)(BlobPlace *place, const BlobSource *source, GError **error);
    bool (*get)(BlobPlace *place, const char *hash, const BlobSink *sink, GError **error);
    /* A blob that is not there is no error. */
    bool (*remove)(BlobPlace *place, const char *hash, GError **error);
    void (*free)(BlobPlace *place);
};

BlobPlace *blob_files_new(const char *directory);
BlobPlace *blob_table_new(Db *db);

/* `url` is http[s]://HOST/BUCKET[/PREFIX]. The credentials come from the AWS_* variables. */
BlobPlace *blob_s3_new(const char *url, const char *region);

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
