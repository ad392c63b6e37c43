/* Splicing a source image's metadata into its denoised copy. */
#include "media/still.h"

#include <fcntl.h>
#include <unistd.h>

#include <libavutil/avstring.h>
#include <libavutil/intreadwrite.h>

#include "media/io.h"
#include "media/tags.h"

enum {
    PNG_HEAD_BYTES = 8 + 25, /* the signature and IHDR */
    DPX_HEADER_BYTES = 1664,
    DPX_LAYOUT = 800, /* the first element's descriptor; its depth and packing follow */
};

/* Copies those chunks after IHDR that describe the image, or else those that code it. */
static void copy_png_chunks(AVIOContext *to, const AVPacket *from, bool describing)
{
    for (int64_t at = PNG_HEAD_BYTES, size; at + 12 <= from->size; at += size) {
        const uint8_t *chunk = from->data + at;
        size = 12 + (int64_t)AV_RB32(chunk);
        char type[5] = "";
        memcpy(type, chunk + 4, 4);
        const bool describes = av_match_name(type, "tEXt,zTXt,iTXt,eXIf,tIME,pHYs,gAMA,cHRM,sRGB,"
                                                   "iCCP,cICP,mDCV,cLLI,oFFs");
        if (at + size <= from->size && describes == describing)
            avio_write(to, chunk, (int)size);
    }
}

static bool merge_png(AVIOContext *to, const AVPacket *source, const AVPacket *coded)
{
    avio_write(to, coded->data, PNG_HEAD_BYTES);
    copy_png_chunks(to, source, true);
    copy_png_chunks(to, coded, false);
    return true;
}

/* Copies the application and comment segments, or else the rest. Adobe's segment tells of the old
 * coding, as does a CMYK file's profile, and MPF points at further images that are not kept. */
static int copy_jpeg_segments(AVIOContext *to, const AVPacket *from, bool describing, bool cmyk)
{
    int at = 2;
    for (int size; at + 8 <= from->size && from->data[at] == 0xff && from->data[at + 1] != 0xda;
         at += size) {
        const uint8_t *segment = from->data + at;
        size = 2 + AV_RB16(segment + 2);
        const bool describes = (segment[1] & 0xf0) == 0xe0 || segment[1] == 0xfe;
        const bool stale = segment[1] == 0xee || !memcmp(segment + 4, "MPF", 4) ||
                           !memcmp(segment + 4, "Lavc", 4) ||
                           (cmyk && !memcmp(segment + 4, "ICC_", 4));
        if (at + size <= from->size && describes == describing && !(describes && stale))
            avio_write(to, segment, size);
    }
    return at;
}

static bool merge_jpeg(AVIOContext *to, const AVPacket *source, const AVPacket *coded, bool cmyk)
{
    avio_write(to, coded->data, 2);
    copy_jpeg_segments(to, source, true, cmyk);
    const int scan = copy_jpeg_segments(to, coded, false, false);
    avio_write(to, coded->data + scan, coded->size - scan);
    return true;
}

static uint32_t dpx_word(const AVPacket *file, int at, int bytes)
{
    const uint8_t *field = file->data + at;
    if (file->data[0] == 'S')
        return bytes == 2 ? AV_RB16(field) : AV_RB32(field);
    return bytes == 2 ? AV_RL16(field) : AV_RL32(field);
}

/* The source's file with the new samples in it, if they are packed alike. */
static bool merge_dpx(AVIOContext *to, const AVPacket *source, const AVPacket *coded)
{
    if (source->size < DPX_HEADER_BYTES)
        return false;
    const int64_t header = dpx_word(source, 4, 4), start = dpx_word(coded, 4, 4),
                  bytes = coded->size - start;
    const int depth = coded->data[DPX_LAYOUT + 3];
    const bool packed = depth == 10 || depth == 12;
    if (header + bytes > source->size || source->data[DPX_LAYOUT] != coded->data[DPX_LAYOUT] ||
        source->data[DPX_LAYOUT + 3] != depth ||
        (packed && dpx_word(source, DPX_LAYOUT + 4, 2) != dpx_word(coded, DPX_LAYOUT + 4, 2)))
        return false;
    uint8_t *samples = coded->data + start;
    for (int64_t i = 0; source->data[0] != coded->data[0] && depth > 8 && i + 4 <= bytes; i += 4) {
        const uint32_t word = AV_RB32(samples + i);
        AV_WL32(samples + i, depth == 10 ? word : word << 16 | word >> 16);
    }
    avio_write(to, source->data, (int)header);
    avio_write(to, samples, (int)bytes);
    avio_write(to, source->data + header + bytes, (int)(source->size - header - bytes));
    return true;
}

static uint32_t tiff_word(const AVPacket *file, int64_t at, int bytes)
{
    if (at + bytes > file->size)
        return 0;
    if (file->data[0] == 'M')
        return bytes == 2 ? AV_RB16(file->data + at) : AV_RB32(file->data + at);
    return bytes == 2 ? AV_RL16(file->data + at) : AV_RL32(file->data + at);
}

/* Where the value of the first page's tag lies, or else the end of the file. For tag 0, where the
 * offset of the next page does. */
static int64_t tiff_field(const AVPacket *file, uint32_t tag)
{
    int64_t at = (int64_t)tiff_word(file, 4, 4) + 2;
    for (uint32_t left = tiff_word(file, at - 2, 2); left; left--, at += 12)
        if (tag && tiff_word(file, at, 2) == tag)
            return at + 8;
    return tag ? file->size : at;
}

/* Carries the resolution over, and owns up to the rest. FFmpeg writes little-endian files. */
static void patch_tiff(struct dn_report *report, const AVPacket *source, const AVPacket *coded)
{
    enum {
        PHOTOMETRIC = 262,
        ORIENTATION = 274,
        X_RESOLUTION = 282,
        UNIT = 296,
        CMYK = 5
    };
    const int64_t unit = tiff_field(coded, UNIT);
    if (unit < coded->size && tiff_field(source, UNIT) < source->size)
        AV_WL16(coded->data + unit, tiff_word(source, tiff_field(source, UNIT), 2));
    for (uint32_t tag = X_RESOLUTION; tag <= X_RESOLUTION + 1; tag++) {
        const int64_t from = tiff_word(source, tiff_field(source, tag), 4),
                      to = tiff_word(coded, tiff_field(coded, tag), 4);
        for (int at = 0; from && to && at < 8; at += 4)
            AV_WL32(coded->data + to + at, tiff_word(source, from + at, 4));
    }
    if (tiff_word(source, tiff_field(source, 0), 4))
        dn_warn_once(report, "stream_dropped", "only the first of the TIFF file's pages is kept");
    if (tiff_word(source, tiff_field(source, PHOTOMETRIC), 2) == CMYK)
        dn_warn_once(report, "pixel_format_changed", "the picture is CMYK, and becomes RGB");
    if (tiff_word(source, tiff_field(source, ORIENTATION), 2) > 1)
        dn_warn_once(report, "orientation_dropped", "the output does not keep the orientation tag");
}

static int64_t source_index(const struct dn_plan *plan, int64_t index)
{
    return FFMAX(plan->setup.input->window_first, 0) + index;
}

static bool merge(const struct dn_plan *plan, AVIOContext *to, const AVPacket *source,
                  const AVPacket *coded)
{
    const struct dn_target *target = &plan->encoder.target;
    if (!target->same_codec ||
        plan->setup.input->picture.format.planes != dn_pixels_format(target->pixels, 0, 0).planes)
        return false;
    switch (target->codec->id) {
    case AV_CODEC_ID_PNG:
        return merge_png(to, source, coded);
    case AV_CODEC_ID_TIFF:
        patch_tiff(plan->setup.input->setup.report, source, coded);
        return false;
    case AV_CODEC_ID_BMP:
        if (source->size >= 54 && AV_RL32(source->data + 14) >= 40)
            memcpy(coded->data + 38, source->data + 38, 8); /* the resolution */
        return false;
    case AV_CODEC_ID_MJPEG:
        if (memmem(source->data, source->size, "MPF\0MM", 6) ||
            memmem(source->data, source->size, "MPF\0II", 6))
            dn_warn_once(plan->setup.input->setup.report, "stream_dropped",
                         "the JPEG file's further pictures, such as a gain map, are not kept");
        return merge_jpeg(to, source, coded, plan->setup.input->picture.cmyk);
    default:
        return target->codec->id == AV_CODEC_ID_DPX && merge_dpx(to, source, coded);
    }
}

static void warn_of_tags(const struct dn_input *input)
{
    static const char of_coding[] =
        "Software,0x00FE,ImageWidth,ImageLength,BitsPerSample,Compression,"
        "PhotometricInterpretation,"
        "StripOffsets,SamplesPerPixel,RowsPerStrip,StripByteCounts,PlanarConfiguration,"
        "XResolution,YResolution,ResolutionUnit";
    const AVFrame *first = input->picture.first;
    char keys[300] = "";
    for (const AVDictionaryEntry *tag = NULL; (tag = dn_tag_next(first->metadata, tag));)
        if (!av_match_name(tag->key, of_coding))
            av_strlcatf(keys, sizeof keys, ", %s", tag->key);
    if (av_frame_get_side_data(first, AV_FRAME_DATA_ICC_PROFILE))
        av_strlcat(keys, ", the ICC profile", sizeof keys);
    if (*keys)
        dn_warn_once(input->setup.report, "metadata_dropped", "the output does not keep %s",
                     keys + 2);
}

static enum dn_status write_file(const struct dn_plan *plan, int fd, int64_t index,
                                 AVPacket *packet, struct dn_error *err)
{
    const struct dn_input *input = plan->setup.input;
    AVIOContext *io = dn_io_open(fd, true, input->setup.report);
    AVPacket *source = av_packet_alloc();
    enum dn_status status = DN_OK;
    if (!io || !source || av_packet_make_writable(packet) < 0)
        status = dn_fail_memory(err);
    else if (input->is_still)
        status = dn_input_read_still(input, source_index(plan, index), source, err);
    if (!status && source) {
        if (!source->size || !merge(plan, io, source, packet)) {
            avio_write(io, packet->data, packet->size);
            warn_of_tags(input);
        }
        avio_flush(io);
        status = dn_io_check(io, err);
    }
    av_packet_free(&source);
    dn_io_close(&io);
    return status;
}

void dn_still_name(const struct dn_plan *plan, const struct dn_paths *paths, int64_t index,
                   char name[NAME_MAX + 1])
{
    const char *slash = strrchr(paths->output, '/');
    struct dn_pattern pattern;
    dn_pattern_parse(&pattern, slash ? slash + 1 : paths->output);
    dn_pattern_name(&pattern, plan->setup.input->numbers.first + source_index(plan, index), name);
}

enum dn_status dn_still_write(const struct dn_plan *plan, const struct dn_paths *paths, int fd,
                              int64_t index, AVPacket *packet, int64_t *size, struct dn_error *err)
{
    if (!dn_output_is_sequence(paths) && index)
        return dn_fail(err, DN_UNSUPPORTED_FORMAT,
                       "%s holds one picture, and the input has more; use a video container",
                       DN_CONTAINER_NAME(plan->container));
    char name[NAME_MAX + 1] = "";
    if (dn_output_is_sequence(paths))
        dn_still_name(plan, paths, index, name);
    const int file = dn_output_is_sequence(paths)
                         ? openat(fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)
                         : fcntl(fd, F_DUPFD_CLOEXEC, 3);
    if (file < 0)
        return dn_fail_errno(err, errno, "cannot create %s", name);
    enum dn_status status = write_file(plan, file, index, packet, err);
    *size += lseek(file, 0, SEEK_END);
    if (close(file) && !status)
        status = dn_fail_errno(err, errno, "cannot write %s", name);
    return status;
}
