/* The checks on an output. */
#include "media/verify.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include <libavutil/avstring.h>

#include "media/still.h"
#include "media/tags.h"

enum {
    LIST_MAX = 340
};

static enum dn_status check_picture(const struct dn_plan *plan, const struct dn_input *output,
                                    struct dn_error *err)
{
    const struct dn_target *target = &plan->encoder.target;
    const struct dn_format *want = &plan->setup.input->picture.format,
                           *got = &output->picture.format;
    const struct dn_format coded = dn_pixels_format(target->pixels, 0, 0);
    const enum AVPixelFormat pixels = output->picture.first->format;
    const enum AVCodecID id = output->is_y4m ? target->codec->id : output->decoder->id;
    /* Decoders may widen: ProRes 4444 comes as 12 bits, and grey H.264 with blank chroma. */
    const bool holds = dn_pixels_depth(pixels) >= coded.depth &&
                       (coded.planes == 1 || dn_pixels_same_grid(pixels, target->pixels) ||
                        id == AV_CODEC_ID_WEBP) &&
                       (dn_pixels_have_alpha(pixels) || !dn_pixels_have_alpha(target->pixels) ||
                        id == AV_CODEC_ID_WEBP);
    if (id == target->codec->id && got->width == want->width && got->height == want->height &&
        holds)
        return DN_OK;
    return dn_fail(err, DN_VERIFICATION_FAILED, "its picture is %s %dx%d %s, not %s %dx%d %s",
                   avcodec_get_name(id), got->width, got->height, av_get_pix_fmt_name(pixels),
                   avcodec_get_name(target->codec->id), want->width, want->height,
                   av_get_pix_fmt_name(target->pixels));
}

static enum dn_status count_packets(struct dn_input *output, struct dn_written *found,
                                    struct dn_error *err)
{
    if (output->is_y4m) {
        found->packets = output->frames_total;
        return DN_OK;
    }
    AVPacket *packet = av_packet_alloc();
    if (!packet)
        return dn_fail_memory(err);
    bool done = false;
    while (!dn_input_read(output, packet, &done, err) && !done) {
        const bool hidden = packet->flags & AV_PKT_FLAG_DISCARD || !packet->size;
        found[packet->stream_index].packets +=
            packet->stream_index != output->video->index || !hidden;
        found[packet->stream_index].bytes += packet->size;
    }
    av_packet_free(&packet);
    return done ? DN_OK : err->status;
}

/* The output's stream for one of the input's: the same in order among those of its kind, since
 * some containers list streams as they meet them. */
static const AVStream *counterpart(const struct dn_plan *plan, const struct dn_written *written,
                                   const struct dn_input *output, int index)
{
    AVStream *const *streams = plan->setup.input->demuxer->streams;
    const enum AVMediaType type = streams[index]->codecpar->codec_type;
    if (plan->fates[index] == DN_DENOISED)
        return output->video;
    int earlier = 0;
    for (int i = 0; i < index; i++)
        earlier += written[i].place >= 0 && streams[i]->codecpar->codec_type == type &&
                   !(streams[i]->disposition & AV_DISPOSITION_ATTACHED_PIC);
    for (int i = 0; i < output->stream_count; i++) {
        const AVStream *stream = output->demuxer->streams[i];
        if (stream->codecpar->codec_type == type &&
            !(stream->disposition & AV_DISPOSITION_ATTACHED_PIC) && !earlier--)
            return stream;
    }
    return NULL;
}

static bool is_track(const struct dn_plan *plan, const struct dn_written *written, int index)
{
    const AVStream *stream = plan->setup.input->demuxer->streams[index];
    return written[index].place >= 0 && written[index].packets &&
           stream->codecpar->codec_type != AVMEDIA_TYPE_DATA &&
           !(stream->disposition & AV_DISPOSITION_ATTACHED_PIC);
}

static enum dn_status check_streams(const struct dn_plan *plan, const struct dn_written *written,
                                    struct dn_input *output, struct dn_error *err)
{
    const struct dn_input *input = plan->setup.input;
    struct dn_written found[DN_MAX_STREAMS] = {0};
    if (count_packets(output, found, err))
        return err->status;
    const int64_t frames = found[output->video->index].packets;
    if (frames != plan->encoder.sent)
        return dn_fail(err, DN_VERIFICATION_FAILED, "it has %" PRId64 " frames of %" PRId64, frames,
                       plan->encoder.sent);
    for (int i = 0; i < input->stream_count; i++) {
        if (plan->fates[i] != DN_COPIED || !is_track(plan, written, i))
            continue;
        const AVCodecParameters *par = input->demuxer->streams[i]->codecpar;
        const AVStream *copy = counterpart(plan, written, output, i);
        /* Muxers regroup samples and rewrap frames, so either measure may differ a little. */
        const struct dn_written *got = copy ? &found[copy->index] : NULL;
        if (!got ||
            (got->packets < written[i].packets * 9 / 10 && got->bytes < written[i].bytes * 9 / 10))
            return dn_fail(err, DN_VERIFICATION_FAILED, "it lacks some or all of stream %d (%s)", i,
                           avcodec_get_name(par->codec_id));
    }
    return DN_OK;
}

static void note(char *list, bool lost, const char *what)
{
    if (lost && !strstr(list, what))
        av_strlcatf(list, LIST_MAX, ", %s", what);
}

static void note_tags(char *list, const AVDictionary *from, const AVDictionary *to,
                      const char *only)
{
    for (const AVDictionaryEntry *tag = NULL; (tag = dn_tag_next(from, tag));) {
        char what[80];
        snprintf(what, sizeof what, "the tag %s", tag->key);
        const bool matters =
            only ? av_match_name(tag->key, only) && strcmp(tag->value, "und") != 0
                 : !dn_tag_is_renewed(tag->key) && av_strcasecmp(tag->key, "timecode");
        note(list, matters && !av_dict_get(to, tag->key, NULL, AV_DICT_IGNORE_SUFFIX), what);
    }
}

static void note_picture(char *list, const struct dn_plan *plan, const struct dn_input *output)
{
    const struct dn_input *input = plan->setup.input;
    const AVCodecContext *coded = plan->encoder.context;
    const AVFrame *got = output->picture.first;
    const AVRational aspect = coded->sample_aspect_ratio;
    note(list,
         aspect.num && aspect.num != aspect.den &&
             fabs(av_q2d(got->sample_aspect_ratio) / av_q2d(aspect) - 1) > 0.01,
         "the pixel aspect");
    note(list,
         (coded->color_primaries != AVCOL_PRI_UNSPECIFIED &&
          coded->color_primaries != got->color_primaries) ||
             (coded->color_trc != AVCOL_TRC_UNSPECIFIED && coded->color_trc != got->color_trc) ||
             (coded->colorspace != AVCOL_SPC_UNSPECIFIED && coded->colorspace != got->colorspace &&
              !output->picture.format.rgb),
         "the colour tags");
    note(list,
         coded->color_range == AVCOL_RANGE_JPEG && got->color_range != AVCOL_RANGE_JPEG &&
             !output->picture.format.rgb,
         "the full-range flag");
    note(list,
         input->picture.interlaced &&
             (!output->picture.interlaced || input->picture.top_first != output->picture.top_first),
         "the field order");
    note(list,
         (dn_side_data(input->video, AV_PKT_DATA_DISPLAYMATRIX) ||
          av_frame_get_side_data(input->picture.first, AV_FRAME_DATA_DISPLAYMATRIX)) &&
             !dn_side_data(output->video, AV_PKT_DATA_DISPLAYMATRIX),
         "the rotation");
    note(list,
         dn_side_data(input->video, AV_PKT_DATA_SPHERICAL) &&
             !dn_side_data(output->video, AV_PKT_DATA_SPHERICAL),
         "the 360-degree mapping");
    note(list,
         dn_source_hdr(input, AV_PKT_DATA_MASTERING_DISPLAY_METADATA, NULL) &&
             !dn_source_hdr(output, AV_PKT_DATA_MASTERING_DISPLAY_METADATA, NULL),
         "the mastering display");
    note(list,
         dn_source_hdr(input, AV_PKT_DATA_CONTENT_LIGHT_LEVEL, NULL) &&
             !dn_source_hdr(output, AV_PKT_DATA_CONTENT_LIGHT_LEVEL, NULL),
         "the content light level");
}

static void warn_of_losses(const struct dn_plan *plan, const struct dn_written *written,
                           const struct dn_input *output)
{
    const struct dn_input *input = plan->setup.input;
    char list[LIST_MAX] = "";
    if (!input->is_still)
        note_picture(list, plan, output);
    note(list, dn_source_timecode(input) && !dn_source_timecode(output), "the timecode");
    note(list, !input->trimmed && output->demuxer->nb_chapters < input->demuxer->nb_chapters,
         "the chapters");
    note_tags(list, input->demuxer->metadata, output->demuxer->metadata, NULL);
    for (int i = 0; i < input->stream_count; i++) {
        const AVStream *copy =
            is_track(plan, written, i) ? counterpart(plan, written, output, i) : NULL;
        if (copy)
            note_tags(list, input->demuxer->streams[i]->metadata, copy->metadata, "language,title");
    }
    if (*list)
        dn_warn(input->setup.report, "metadata_dropped", "%s does not keep %s",
                DN_CONTAINER_NAME(plan->container), list + 2);
}

static enum dn_status check_file(const struct dn_plan *plan, int fd,
                                 const struct dn_written *written, struct dn_error *err)
{
    struct dn_report *job = plan->setup.input->setup.report;
    const bool still = plan->container->traits & DN_STILL;
    const struct dn_input_setup setup = {.path = "it", .fd = fd, .still = still, .report = job};
    struct dn_input output;
    enum dn_status status = dn_input_open(&output, &setup, err);
    if (!status)
        status = check_picture(plan, &output, err);
    if (!status && !still)
        status = check_streams(plan, written, &output, err);
    if (!status)
        warn_of_losses(plan, written, &output);
    dn_input_close(&output);
    if (!status || status == DN_CANCELED || dn_status_info(status)->retryable)
        return status;
    return dn_fail(err, DN_VERIFICATION_FAILED, "the output was discarded: %.900s", err->message);
}

enum dn_status dn_verify(const struct dn_plan *plan, const struct dn_paths *paths, int fd,
                         const struct dn_written *written, struct dn_error *err)
{
    if (!dn_output_is_sequence(paths))
        return check_file(plan, fd, written, err);
    /* Every image was written the same way, so the last stands for all. */
    char name[NAME_MAX + 1];
    dn_still_name(plan, paths, plan->encoder.sent - 1, name);
    const int file = openat(fd, name, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return dn_fail(err, DN_VERIFICATION_FAILED, "the output lacks %s", name);
    const enum dn_status status = check_file(plan, file, written, err);
    close(file);
    return status;
}
