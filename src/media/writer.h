/* The output file: the encoder's packets, and the copied ones in step with them. */
#ifndef DN_MEDIA_WRITER_H
#define DN_MEDIA_WRITER_H

#include "media/plan.h"

struct dn_writer;

/* What went into the output from one input stream. */
struct dn_written {
    int place; /* its index in the output; -1 if it has no packets there */
    int64_t packets, bytes;
};

/* fd is as dn_output_create gives it, or standard output. It stays the caller's. */
enum dn_status dn_writer_open(struct dn_writer **out, const struct dn_plan *plan,
                              const struct dn_paths *paths, int fd, struct dn_error *err);
void dn_writer_close(struct dn_writer *writer);

/* Both are a dn_packet_fn with the writer as context, and they may run on different threads. */
enum dn_status dn_writer_copy(void *context, AVPacket *packet, struct dn_error *err);
enum dn_status dn_writer_picture(void *context, AVPacket *packet, struct dn_error *err);

/* Writes what is left, and the index, and syncs. */
enum dn_status dn_writer_finish(struct dn_writer *writer, struct dn_error *err);

/* One for each input stream. */
const struct dn_written *dn_writer_written(const struct dn_writer *writer);

int64_t dn_writer_size(const struct dn_writer *writer);

#endif
