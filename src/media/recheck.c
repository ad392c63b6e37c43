/* Decoding a short part for its verdict alone. */
#include "media/recheck.h"

enum dn_status dn_recheck(const struct dn_decoder_setup *first, int64_t time, struct dn_error *err)
{
    AVFrame *frame = av_frame_alloc();
    if (!frame)
        return dn_fail_memory(err);
    struct dn_input input;
    struct dn_input_setup reading = first->input->setup;
    reading.picture_only = true;
    const struct dn_decoder_setup decoding = {
        .input = &input, .stream = first->stream, .threads = first->threads};
    struct dn_decoder *decoder = NULL;
    const double start = FFMAX(dn_input_seconds(first->input, time) - 0.5, 0);
    bool failed = dn_input_open(&input, &reading, err) || dn_input_trim(&input, start, 1, err) ||
                  dn_decoder_open(&decoder, &decoding, err);
    for (bool done = false; !failed && !done;)
        failed = dn_decoder_next(decoder, frame, &done, err);
    av_frame_free(&frame);
    dn_decoder_close(decoder);
    dn_input_close(&input);
    return failed ? err->status : DN_OK;
}
