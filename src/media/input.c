/* Opening an input and choosing its picture. */
#include "media/input.h"

#include <inttypes.h>
#include <unistd.h>

#include <libavutil/avstring.h>
#include <libavutil/imgutils.h>
#include <libavutil/opt.h>

#include "media/io.h"

/* Only formats that are whole in one file. Playlists and scripts (hls, dash, concat, imf) and
 * image2 would open other files, outside the media roots too. */
static const char self_contained[] =
    "mov,matroska,mxf,mpegts,mpeg,avi,yuv4mpegpipe,nut,flv,asf,ogg,dv,ivf,gxf,lxf,rm,wtv,gif,apng,"
    "h264,hevc,vvc,mpegvideo,m4v,obu,av1,mjpeg,dnxhd,vc1,h263,dirac,png_pipe,dpx_pipe,tiff_pipe,"
    "jpeg_pipe,jpegls_pipe,j2k_pipe,bmp_pipe,webp_pipe,exr_pipe,pgm_pipe,ppm_pipe,pam_pipe,"
    "sgi_pipe,wav,w64,aiff,caf,mp3,flac,aac,ac3,eac3";

bool dn_input_is(const struct dn_input *input, const char *demuxer)
{
    return av_match_name(demuxer, input->demuxer->iformat->name);
}

double dn_input_seconds(const struct dn_input *input, int64_t time)
{
    const int64_t start_us = input->demuxer->start_time;
    const double seconds = (double)time * av_q2d(input->video->time_base) -
                           (start_us == AV_NOPTS_VALUE ? 0 : (double)start_us / AV_TIME_BASE);
    return seconds > 0 ? seconds : 0;
}

double dn_input_beat_start(const struct dn_input *input, int64_t beat)
{
    const int64_t first = input->video->start_time;
    return (first == AV_NOPTS_VALUE ? 0 : dn_input_seconds(input, first)) +
           ((double)beat - 0.5) / av_q2d(input->picture.rate);
}

int64_t dn_input_beat(const struct dn_input *input, double seconds)
{
    const double beats = (seconds - dn_input_beat_start(input, 0)) * av_q2d(input->picture.rate);
    return (int64_t)av_clipd(beats, 0, 1e15);
}

static enum dn_status open_numbered(const struct dn_input *input, int64_t frame, int *fd,
                                    struct dn_error *err)
{
    char path[DN_PATH_MAX + NAME_MAX + 1];
    snprintf(path, DN_PATH_MAX, "%s", input->setup.path);
    char *slash = strrchr(path, '/');
    dn_pattern_name(&input->pattern, input->numbers.first + frame, slash ? slash + 1 : path);
    return dn_path_open_input(input->setup.roots, path, fd, err);
}

static enum dn_status open_sequence(struct dn_input *input, struct dn_error *err)
{
    const struct dn_numbers *numbers = &input->numbers;
    if (dn_path_find_sequence(input->setup.roots, input->setup.path, &input->pattern,
                              &input->numbers, err))
        return err->status;
    for (int64_t frame = 0; numbers->last - numbers->first >= numbers->count; frame++) {
        int fd;
        if (open_numbered(input, frame, &fd, err) == DN_INPUT_NOT_FOUND)
            return dn_fail(err, DN_INPUT_TRUNCATED,
                           "the sequence runs from %" PRId64 " to %" PRId64 ", but number %" PRId64
                           " is missing",
                           numbers->first, numbers->last, numbers->first + frame);
        if (fd < 0 || close(fd) || frame > numbers->count)
            return fd < 0 ? err->status : dn_fail(err, DN_INPUT_CHANGED, "the sequence is growing");
    }
    return open_numbered(input, 0, &input->fd, err);
}

static enum dn_status open_file(struct dn_input *input, struct dn_error *err)
{
    const struct dn_input_setup *setup = &input->setup;
    input->numbers.count = 1;
    if (setup->fd)
        input->fd = setup->fd;
    else if (!setup->roots && !strcmp(setup->path, "-"))
        input->fd = STDIN_FILENO;
    else if (setup->sequence ? open_sequence(input, err)
                             : dn_path_open_input(setup->roots, setup->path, &input->fd, err))
        return err->status;
    if (fstat(input->fd, &input->opened))
        return dn_fail_errno(err, errno, "cannot read %.800s", setup->path);
    if (S_ISREG(input->opened.st_mode) && !input->opened.st_size)
        return dn_fail(err, DN_INPUT_UNREADABLE, "%.800s is empty", setup->path);
    return DN_OK;
}

enum dn_status dn_input_read_still(const struct dn_input *input, int64_t frame, AVPacket *packet,
                                   struct dn_error *err)
{
    int fd = input->fd;
    if (frame && open_numbered(input, frame, &fd, err))
        return err->status == DN_INPUT_NOT_FOUND ? (err->status = DN_INPUT_CHANGED) : err->status;
    AVIOContext *io = dn_io_open(fd, false, input->setup.report);
    const int64_t size = io ? avio_size(io) : 0;
    enum dn_status status = DN_OK;
    if (size > INT_MAX / 2)
        status = dn_fail(err, DN_INPUT_TOO_LARGE, "an image file is larger than 1 GiB");
    else if (!io || av_new_packet(packet, (int)FFMAX(size, 1)) < 0)
        status = dn_fail_memory(err);
    else if (avio_read(io, packet->data, packet->size) != packet->size)
        status = dn_io_check(io, err)
                     ? err->status
                     : dn_fail(err, DN_INPUT_TRUNCATED, "image number %" PRId64 " is empty",
                               input->numbers.first + frame);
    dn_io_close(&io);
    if (frame)
        close(fd);
    return status;
}

static int refuse_to_open(AVFormatContext *context, AVIOContext **io, const char *url, int flags,
                          AVDictionary **options)
{
    (void)context, (void)io, (void)url, (void)flags, (void)options;
    return AVERROR(EPERM);
}

static enum dn_status refuse_size(const char *size, struct dn_error *err)
{
    return dn_fail(err, DN_INPUT_TOO_LARGE, "%s; the limits are %d pixels a side and %d in all",
                   size, DN_MAX_SIDE_PX, DN_MAX_PIXELS);
}

enum dn_status dn_input_check_size(int width, int height, struct dn_error *err)
{
    char size[64];
    snprintf(size, sizeof size, "the picture is %dx%d", width, height);
    if (FFMAX(width, height) > DN_MAX_SIDE_PX || (int64_t)width * height > DN_MAX_PIXELS)
        return refuse_size(size, err);
    /* FFmpeg forgets a size that it will not decode. */
    unsigned w, h;
    // NOLINTNEXTLINE(cert-err34-c): the text is FFmpeg's own rendering of two ints
    if (sscanf(dn_av_complaint(), "Picture size %ux%u", &w, &h) == 2 && w && h && w <= INT_MAX &&
        h <= INT_MAX && ((uint64_t)w * h > DN_MAX_PIXELS || FFMAX(w, h) > DN_MAX_SIDE_PX)) {
        snprintf(size, sizeof size, "the picture is %ux%u", w, h);
        return refuse_size(size, err);
    }
    return DN_OK;
}

static enum dn_status refuse_streams(struct dn_error *err)
{
    return dn_fail(err, DN_INPUT_TOO_LARGE, "the input has more than %d streams", DN_MAX_STREAMS);
}

static enum dn_status fail_to_open(const struct dn_input *input, int code, struct dn_error *err)
{
    if (dn_io_check(input->io, err) || dn_input_check_size(0, 0, err))
        return err->status;
    if (strstr(dn_av_complaint(), "max_streams"))
        return refuse_streams(err);
    if (av_match_ext(input->setup.path, "tga")) /* it has no signature to be known by */
        return dn_fail(err, DN_UNSUPPORTED_FORMAT,
                       "%.700s is a TGA image, which is not read; convert it to PNG, DPX or TIFF",
                       input->setup.path);
    if (strstr(dn_av_complaint(), "whitelist"))
        return dn_fail(err, DN_UNSUPPORTED_FORMAT,
                       "%.700s is a playlist, a script or another kind of file that is not read; "
                       "name a video file itself",
                       input->setup.path);
    if (input->fd == STDIN_FILENO)
        return dn_fail_av(err, DN_INPUT_UNREADABLE, code, "standard input is not y4m");
    return dn_fail_av(err, DN_INPUT_UNREADABLE, code, "%.600s cannot be read as video",
                      input->setup.path);
}

static enum dn_status open_demuxer(struct dn_input *input, struct dn_error *err)
{
    input->io = dn_io_open(input->fd, false, input->setup.report);
    AVFormatContext *demuxer = input->demuxer = avformat_alloc_context();
    if (!input->io || !demuxer || av_opt_set(demuxer, "format_whitelist", self_contained, 0) < 0 ||
        av_opt_set(demuxer, "protocol_whitelist", "none", 0) < 0)
        return dn_fail_memory(err);
    demuxer->pb = input->io;
    demuxer->flags |= AVFMT_FLAG_CUSTOM_IO;
    demuxer->opaque = &input->listener;
    demuxer->io_open = refuse_to_open;
    demuxer->max_streams = DN_MAX_STREAMS + 1; /* some versions drop the excess and go on */
    demuxer->probesize = 64 << 20; /* a second of a heavy stream, so that all sound is found */
    demuxer->max_analyze_duration = INT64_C(60) * AV_TIME_BASE; /* spent only on a silent stream */
    dn_av_forget();
    const int code = avformat_open_input(
        &input->demuxer, "",
        input->fd == STDIN_FILENO ? av_find_input_format("yuv4mpegpipe") : NULL, NULL);
    if (code < 0)
        return fail_to_open(input, code, err);
    const char *name = input->demuxer->iformat->name;
    input->is_y4m = dn_input_is(input, "yuv4mpegpipe");
    const bool photo = input->setup.still || input->setup.sequence;
    input->is_still =
        av_match_name(name, "jpeg_pipe,mjpeg") ? photo : strstr(name, "_pipe") != NULL;
    if (input->setup.sequence && !input->is_still)
        return dn_fail(err, DN_UNSUPPORTED_FORMAT, "a sequence must be of images, and this is %s",
                       name);
    return DN_OK;
}

static AVStream *first_picture(const AVFormatContext *demuxer)
{
    const int not_footage = AV_DISPOSITION_ATTACHED_PIC | AV_DISPOSITION_TIMED_THUMBNAILS;
    for (unsigned i = 0; i < demuxer->nb_streams; i++) {
        AVStream *stream = demuxer->streams[i];
        if (stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
            !(stream->disposition & not_footage))
            return stream;
    }
    return NULL;
}

/* FFmpeg would decode a frame on one core, which takes a second at 4K. Beyond what our own probe
 * learns, it only finds the depth of reordering. QuickTime gives that, and a preview does without.
 */
static bool probe_learns_all(const struct dn_input *input, const AVCodecParameters *par)
{
    const char *codec = avcodec_get_name(par->codec_id);
    if (!av_match_name(codec, "h264,hevc"))
        return par->width && av_match_name(codec, "ffv1,prores");
    if (dn_input_is(input, "mov"))
        return par->width && par->extradata_size;
    return input->setup.picture_only &&
           (dn_input_is(input, "matroska") || dn_input_is(input, "mpegts"));
}

static enum dn_status find_streams(struct dn_input *input, struct dn_error *err)
{
    AVFormatContext *demuxer = input->demuxer;
    const unsigned count = demuxer->nb_streams;
    if (count > DN_MAX_STREAMS)
        return refuse_streams(err);
    for (unsigned i = 0; i < count; i++) {
        const AVStream *stream = demuxer->streams[i];
        if (!(stream->disposition & AV_DISPOSITION_ATTACHED_PIC) &&
            dn_input_check_size(stream->codecpar->width, stream->codecpar->height, err))
            return err->status;
    }
    if (input->is_y4m || input->is_still)
        return DN_OK;
    AVDictionary *options[DN_MAX_STREAMS] = {0};
    for (unsigned i = 0; i < count; i++) {
        av_dict_set_int(&options[i], "max_pixels", DN_MAX_PIXELS, 0);
        av_dict_set(&options[i], "skip_loop_filter", "all", 0);
        /* If no stream is to be copied, the probe's own frame tells it. */
        if (dn_input_is(input, "mov") && input->setup.picture_only)
            av_dict_set(&options[i], "codec_whitelist", "none", 0);
    }
    /* FFmpeg is kept from decoding, for which it only wants some pixel format. */
    AVStream *video = first_picture(demuxer);
    if (video && probe_learns_all(input, video->codecpar)) {
        av_dict_set(&options[video->index], "skip_frame", "all", 0);
        video->codecpar->format = AV_PIX_FMT_YUV420P;
    }
    const int code = avformat_find_stream_info(demuxer, options);
    for (unsigned i = 0; i < count; i++)
        av_dict_free(&options[i]);
    return code < 0 ? fail_to_open(input, code, err) : dn_io_check(input->io, err);
}

static const AVCodec *find_decoder(const AVStream *stream)
{
    /* Only libvpx decodes the alpha that WebM keeps beside the picture. */
    const enum AVCodecID id = stream->codecpar->codec_id;
    const AVDictionaryEntry *alpha = av_dict_get(stream->metadata, "alpha_mode", NULL, 0);
    if (alpha && !strcmp(alpha->value, "1") && (id == AV_CODEC_ID_VP8 || id == AV_CODEC_ID_VP9))
        return avcodec_find_decoder_by_name(id == AV_CODEC_ID_VP8 ? "libvpx" : "libvpx-vp9");
    return avcodec_find_decoder(id);
}

static enum dn_status choose_video(struct dn_input *input, struct dn_error *err)
{
    if (input->demuxer->nb_streams > DN_MAX_STREAMS)
        return refuse_streams(err);
    input->stream_count = (int)input->demuxer->nb_streams;
    input->video = first_picture(input->demuxer);
    if (!input->video)
        return dn_fail(err, DN_NO_VIDEO_STREAM, "%.800s has no moving picture to denoise",
                       input->setup.path);
    const AVCodecParameters *par = input->video->codecpar;
    input->decoder = find_decoder(input->video);
    if (!input->decoder)
        return dn_fail(err, DN_UNSUPPORTED_FORMAT, "this FFmpeg cannot decode the picture, %s (%s)",
                       avcodec_get_name(par->codec_id), av_fourcc2str(par->codec_tag));
    if (input->is_y4m) {
        input->y4m_start = avio_tell(input->io);
        input->y4m_frame_bytes = av_image_get_buffer_size(par->format, par->width, par->height, 1);
    }
    input->clocks = av_calloc(input->stream_count, sizeof *input->clocks);
    input->read_ahead = av_fifo_alloc2(64, sizeof(AVPacket *), AV_FIFO_FLAG_AUTO_GROW);
    if (!input->clocks || !input->read_ahead)
        return dn_fail_memory(err);
    av_fifo_auto_grow_limit(input->read_ahead, INT_MAX);
    return dn_input_check_size(par->width, par->height, err);
}

enum dn_status dn_input_open(struct dn_input *input, const struct dn_input_setup *setup,
                             struct dn_error *err)
{
    *input = (struct dn_input){.setup = *setup,
                               .fd = -1,
                               .listener.report = setup->report,
                               .window_first = INT64_MIN,
                               .window_end = INT64_MAX};
    if (open_file(input, err) || open_demuxer(input, err) || find_streams(input, err) ||
        choose_video(input, err) || dn_input_probe(input, err))
        return err->status;
    return DN_OK;
}

void dn_input_close(struct dn_input *input)
{
    if (input->read_ahead)
        dn_input_drop_read_ahead(input, SIZE_MAX);
    av_fifo_freep2(&input->read_ahead);
    av_freep(&input->clocks);
    av_frame_free(&input->picture.first);
    av_buffer_pool_uninit(&input->y4m_blocks);
    avformat_close_input(&input->demuxer);
    dn_io_close(&input->io);
    if (input->fd > STDIN_FILENO && !input->setup.fd)
        close(input->fd);
    input->fd = -1;
}

AVCodecContext *dn_input_new_decoder(const struct dn_input *input, const AVCodec *codec)
{
    AVCodecContext *decoder = avcodec_alloc_context3(codec);
    if (!decoder || avcodec_parameters_to_context(decoder, input->video->codecpar) < 0) {
        avcodec_free_context(&decoder);
        return NULL;
    }
    decoder->pkt_timebase = input->video->time_base;
    decoder->max_pixels = DN_MAX_PIXELS + DN_MAX_PIXELS / 64; /* it counts padding too */
    decoder->flags |= AV_CODEC_FLAG_UNALIGNED;                /* crop exactly */
    /* Or it would find the depth of reordering by losing a frame. */
    if (input->setup.picture_only && codec->id == AV_CODEC_ID_H264)
        decoder->strict_std_compliance = FF_COMPLIANCE_STRICT;
    return decoder;
}

enum dn_status dn_input_check_unchanged(const struct dn_input *input, struct dn_error *err)
{
    struct stat now;
    const struct stat *then = &input->opened;
    if (input->fd <= STDIN_FILENO || !S_ISREG(then->st_mode) || fstat(input->fd, &now) ||
        (now.st_size == then->st_size && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
         now.st_mtim.tv_nsec == then->st_mtim.tv_nsec))
        return DN_OK;
    return dn_fail(err, DN_INPUT_CHANGED, "%.800s was written to while it was being read",
                   input->setup.path);
}
