/* Learning what a picture really is by decoding its first frame; headers often do not say. */
#include <libavutil/intreadwrite.h>

#include "base/pool.h"
#include "media/input.h"
#include "media/units.h"

enum {
    MAX_READ_AHEAD_BYTES = 256 << 20,
    CAPTION_SEARCH_PACKETS = 30,
    HEAD_BYTES = 4096, /* where a packet's SEI and user data lie */
};

struct probe {
    struct dn_input *input;
    AVCodecContext *decoder;
    int64_t bytes, first_dts;
    int packets;
};

static bool head_holds(const uint8_t *data, int size, const char *text)
{
    return data && memmem(data, FFMIN(size, HEAD_BYTES), text, strlen(text));
}

/* x264 and x265 write their settings into the stream, and nothing else tells of their lossless
 * modes short of parsing it. */
static bool says_lossless(enum AVCodecID id, const uint8_t *data, int size)
{
    if (id == AV_CODEC_ID_H264)
        return head_holds(data, size, "rc=cqp") && head_holds(data, size, " qp=0");
    return id == AV_CODEC_ID_HEVC && head_holds(data, size, " lossless ");
}

static bool may_have_captions(enum AVCodecID id)
{
    return id == AV_CODEC_ID_H264 || id == AV_CODEC_ID_HEVC || id == AV_CODEC_ID_MPEG2VIDEO;
}

static void inspect(struct probe *probe, const AVPacket *packet)
{
    struct dn_picture *picture = &probe->input->picture;
    const AVCodecParameters *par = probe->input->video->codecpar;
    if (may_have_captions(par->codec_id) && head_holds(packet->data, packet->size, "GA94\x03"))
        picture->captioned = true;
    if (probe->packets++)
        return;
    probe->first_dts = packet->dts;
    picture->plain_start = packet->flags & AV_PKT_FLAG_KEY;
    picture->lossless = says_lossless(par->codec_id, packet->data, packet->size) ||
                        says_lossless(par->codec_id, par->extradata, par->extradata_size);
    picture->cmyk = par->codec_id == AV_CODEC_ID_MJPEG &&
                    memmem(packet->data, packet->size, "\xff\xee\0\016Adobe", 9);
    if (par->codec_id == AV_CODEC_ID_DNXHD && packet->size >= 0x2c)
        picture->dnxhd_id = (int)AV_RB32(packet->data + 0x28);
}

/* Lends the next packet of the video, or NULL at the end or when too much lies before it. */
static enum dn_status next_packet(struct probe *probe, const AVPacket **packet,
                                  struct dn_error *err)
{
    *packet = NULL;
    while (probe->bytes < MAX_READ_AHEAD_BYTES) {
        if (dn_input_read_ahead(probe->input, packet, err))
            return err->status;
        if (!*packet)
            return DN_OK;
        probe->bytes += (*packet)->size + DN_PACKET_OVERHEAD_BYTES;
        if ((*packet)->stream_index == probe->input->video->index && (*packet)->size) {
            inspect(probe, *packet);
            return DN_OK;
        }
        *packet = NULL;
    }
    return DN_OK;
}

/* Whether to drain the decoder after one packet, and spare the next few that reordering would have
 * it wait for. In AVI that wait is itself to be learnt. */
static bool may_hurry(const struct dn_input *input)
{
    const enum AVCodecID id = input->decoder->id;
    return input->picture.plain_start && !dn_input_is(input, "avi") &&
           (id == AV_CODEC_ID_H264 || id == AV_CODEC_ID_HEVC);
}

/* No sample is looked at, so the slices' headers will do, and those of a large picture take a
 * twentieth of the time. The decoder's complaints about the rest are silenced. */
static bool decode_in_a_hurry(struct probe *probe, const AVPacket *packet)
{
    AVCodecContext *decoder = probe->decoder;
    AVPacket *headers = dn_units_headers(probe->input->video->codecpar, packet);
    decoder->log_level_offset = headers ? AV_LOG_TRACE : 0;
    avcodec_send_packet(decoder, headers ? headers : packet);
    avcodec_send_packet(decoder, NULL);
    av_packet_free(&headers);
    /* An edit list may hide the frame. */
    const bool shown = avcodec_receive_frame(decoder, probe->input->picture.first) >= 0;
    decoder->log_level_offset = 0;
    if (!shown)
        avcodec_flush_buffers(decoder);
    return shown;
}

static enum dn_status decode_first(struct probe *probe, struct dn_error *err)
{
    const struct dn_input *input = probe->input;
    int code = avcodec_open2(probe->decoder, NULL, NULL);
    for (bool more = code >= 0; more;) {
        const AVPacket *packet;
        if (next_packet(probe, &packet, err))
            return err->status;
        more = packet;
        if (packet && probe->packets == 1 && may_hurry(input) && decode_in_a_hurry(probe, packet))
            return DN_OK;
        avcodec_send_packet(probe->decoder, packet);
        code = avcodec_receive_frame(probe->decoder, input->picture.first);
        if (code >= 0)
            return DN_OK;
        if (dn_input_check_size(probe->decoder->width, probe->decoder->height, err))
            return err->status;
    }
    if (dn_input_check_size(0, 0, err))
        return err->status;
    return dn_fail_av(err, DN_INPUT_UNREADABLE, code, "no picture in %.600s can be decoded",
                      input->setup.path);
}

static void merge_container(struct dn_input *input)
{
    AVFrame *first = input->picture.first;
    const AVCodecParameters *par = input->video->codecpar;
    first->sample_aspect_ratio = av_guess_sample_aspect_ratio(input->demuxer, input->video, first);
    if (first->color_range == AVCOL_RANGE_UNSPECIFIED)
        first->color_range = par->color_range;
    /* DNxHR says BT.709 wherever its encoder said nothing. */
    const bool by_default = par->codec_id == AV_CODEC_ID_DNXHD &&
                            first->colorspace == AVCOL_SPC_BT709 &&
                            par->color_space != AVCOL_SPC_UNSPECIFIED &&
                            (par->color_space != AVCOL_SPC_RGB || input->picture.format.rgb);
    if (first->colorspace == AVCOL_SPC_UNSPECIFIED || by_default)
        first->colorspace = par->color_space;
    /* 0 is reserved, and is what some ProRes encoders write for "unknown". */
    if (first->color_primaries == AVCOL_PRI_UNSPECIFIED || !first->color_primaries)
        first->color_primaries =
            par->color_primaries ? par->color_primaries : AVCOL_PRI_UNSPECIFIED;
    if (first->color_trc == AVCOL_TRC_UNSPECIFIED || !first->color_trc)
        first->color_trc = par->color_trc ? par->color_trc : AVCOL_TRC_UNSPECIFIED;
    if (first->colorspace == AVCOL_SPC_RGB && !dn_pixels_are_rgb(input->picture.pixels) &&
        input->picture.format.chroma_shift_x)
        first->colorspace = AVCOL_SPC_UNSPECIFIED;
    if (first->chroma_location == AVCHROMA_LOC_UNSPECIFIED)
        first->chroma_location = par->chroma_location;
}

static void decide_fields(struct dn_input *input)
{
    struct dn_picture *picture = &input->picture;
    const enum dn_scan scan = input->setup.scan;
    const enum AVFieldOrder order = input->video->codecpar->field_order;
    if (scan != DN_SCAN_AUTO) {
        picture->interlaced = scan != DN_SCAN_PROGRESSIVE;
        picture->top_first = scan == DN_SCAN_TFF;
    } else if (dn_frame_interlaced(picture->first)) {
        picture->interlaced = true;
        picture->top_first = dn_frame_top_first(picture->first);
    } else {
        picture->interlaced = order > AV_FIELD_PROGRESSIVE;
        picture->top_first = order == AV_FIELD_TT || order == AV_FIELD_TB;
    }
}

static int64_t count_frames(const struct dn_input *input)
{
    AVStream *video = input->video;
    const AVFormatContext *demuxer = input->demuxer;
    if (input->is_still)
        return input->numbers.count;
    if (input->is_y4m)
        return input->fd ? dn_input_y4m_frames(input) : -1;
    int64_t shown = 0;
    for (int i = 0; dn_input_is(input, "mov") && i < avformat_index_get_entries_count(video); i++)
        shown += !(avformat_index_get_entry(video, i)->flags & AVINDEX_DISCARD_FRAME);
    if (shown)
        return shown;
    if (video->duration > 0)
        return av_rescale_q(video->duration, video->time_base, av_inv_q(input->picture.rate));
    if (demuxer->duration <= 0 ||
        demuxer->duration_estimation_method == AVFMT_DURATION_FROM_BITRATE)
        return -1;
    return av_rescale_q(demuxer->duration, AV_TIME_BASE_Q, av_inv_q(input->picture.rate));
}

static AVRational nominal_rate(const struct dn_input *input, const AVCodecContext *decoder)
{
    const AVRational guess = av_guess_frame_rate(input->demuxer, input->video, NULL),
                     mean = input->video->avg_frame_rate;
    /* The guess is the rate that fits every timestamp, which may count fields or clock ticks. */
    const bool inflated = mean.num > 0 && mean.den > 0 && av_q2d(guess) > 1.5 * av_q2d(mean);
    const AVRational rates[] = {inflated ? mean : guess, mean, decoder->framerate};
    for (size_t i = 0; i < sizeof rates / sizeof *rates; i++)
        if (rates[i].num > 0 && rates[i].den > 0 && av_q2d(rates[i]) <= 2000)
            return rates[i];
    return (AVRational){25, 1};
}

static enum dn_status describe(struct probe *probe, struct dn_error *err)
{
    struct dn_input *input = probe->input;
    struct dn_picture *picture = &input->picture;
    AVFrame *first = picture->first;
    picture->plain_start &= !first->crop_left && !first->crop_top;
    av_frame_apply_cropping(first, AV_FRAME_CROP_UNALIGNED);
    picture->pixels = dn_pixels_workable(first);
    if (picture->pixels == AV_PIX_FMT_NONE)
        return dn_fail(err, DN_UNSUPPORTED_FORMAT,
                       "the picture is %s; floating-point and Bayer samples cannot be denoised "
                       "without loss, so convert it to 16-bit RGB first",
                       av_get_pix_fmt_name(first->format));
    picture->format = dn_pixels_format(picture->pixels, first->width, first->height);
    picture->cmyk &= dn_pixels_have_alpha(picture->pixels);
    merge_container(input);
    decide_fields(input);
    const AVRational stated = probe->decoder->framerate;
    picture->rate_is_stated =
        input->is_still && stated.num > 0 && av_q2d(stated) >= 1 && av_q2d(stated) <= 1000;
    if (picture->rate_is_stated) /* we count the images ourselves, in this time base */
        input->video->time_base = av_inv_q(stated);
    picture->rate = picture->rate_is_stated ? stated : nominal_rate(input, probe->decoder);
    picture->profile = probe->decoder->profile;
    picture->peak_bitrate = FFMAX(probe->decoder->rc_max_rate, probe->decoder->bit_rate);
    const int props = avcodec_descriptor_get(input->decoder->id)->props;
    picture->lossless |= dn_decoded_lossless(probe->decoder, first) ||
                         (props & AV_CODEC_PROP_LOSSLESS && !(props & AV_CODEC_PROP_LOSSY));
    input->frames_total = count_frames(input);
    if (dn_input_is(input, "avi") && first->best_effort_timestamp != AV_NOPTS_VALUE &&
        probe->first_dts != AV_NOPTS_VALUE && picture->plain_start)
        input->delay = first->best_effort_timestamp - probe->first_dts;
    return dn_input_check_size(first->width, first->height, err);
}

static enum dn_status look_for_captions(struct probe *probe, struct dn_error *err)
{
    const AVPacket *packet;
    while (may_have_captions(probe->input->decoder->id) &&
           probe->packets < CAPTION_SEARCH_PACKETS) {
        if (next_packet(probe, &packet, err))
            return err->status;
        if (!packet)
            break;
    }
    return DN_OK;
}

enum dn_status dn_input_probe(struct dn_input *input, struct dn_error *err)
{
    struct probe probe = {.input = input, .decoder = dn_input_new_decoder(input, input->decoder)};
    input->picture.first = av_frame_alloc();
    enum dn_status status = DN_OK;
    if (probe.decoder && input->picture.first) {
        probe.decoder->apply_cropping = false;
        probe.decoder->skip_loop_filter = AVDISCARD_ALL;
        probe.decoder->error_concealment = 0;
        probe.decoder->thread_type = FF_THREAD_SLICE;
        probe.decoder->thread_count = FFMIN(dn_core_count(), 16);
        if (decode_first(&probe, err) || describe(&probe, err) || look_for_captions(&probe, err))
            status = err->status;
    } else {
        status = dn_fail_memory(err);
    }
    avcodec_free_context(&probe.decoder);
    return status;
}
