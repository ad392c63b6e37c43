/* FFmpeg's reads and writes, on descriptors that we opened. It is never given a name to open. */
#ifndef DN_MEDIA_IO_H
#define DN_MEDIA_IO_H

#include "media/compat.h"
#include "media/report.h"

/* Each has a position of its own, and leaves fd open. With fd -1, what is written is thrown away.
 * NULL when there is no memory. */
AVIOContext *dn_io_open(int fd, bool write, struct dn_report *report);
void dn_io_close(AVIOContext **io);

/* Whether the file is on a RAM disk. */
bool dn_io_is_in_memory(const AVIOContext *io);

/* There one core's copying sets the pace of raw video, so this shares each large read among some of
 * the job's threads. */
void dn_io_spread(AVIOContext *io, int threads);

/* A second context that reads the same file. */
AVIOContext *dn_io_reopen(const AVIOContext *io);

/* Fails if a read or write has failed or was canceled, whatever FFmpeg made of that. */
enum dn_status dn_io_check(const AVIOContext *io, struct dn_error *err);

#endif
