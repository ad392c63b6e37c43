/* Walking units by the lengths before them, as in MP4 and Matroska, or by their start codes. */
#include "media/units.h"

#include <libavutil/intreadwrite.h>

enum {
    SLICE_HEADER_BYTES = 1024 /* room for the entry points of every row of an 8K picture */
};

static const uint8_t start_code[] = {0, 0, 1};

struct walk {
    const uint8_t *at, *end;
    int length_bytes; /* 0 where the units have start codes */
};

static bool has_units(const AVCodecParameters *par)
{
    return par->codec_id == AV_CODEC_ID_H264 || par->codec_id == AV_CODEC_ID_HEVC;
}

static struct walk start_walk(const AVCodecParameters *par, const AVPacket *packet)
{
    const int field = par->codec_id == AV_CODEC_ID_H264 ? 4 : 21;
    const bool counted = par->extradata_size > field && par->extradata[0] == 1;
    return (struct walk){packet->data, packet->data + packet->size,
                         counted ? 1 + (par->extradata[field] & 3) : 0};
}

static const uint8_t *find_start_code(const struct walk *walk)
{
    const uint8_t *code = memmem(walk->at, walk->end - walk->at, start_code, sizeof start_code);
    return code ? code : walk->end;
}

/* Moves to the next unit's first byte and returns its size, or -1 if there is no whole unit. */
static int enter_unit(struct walk *walk)
{
    if (!walk->length_bytes) {
        const uint8_t *code = find_start_code(walk);
        walk->at = code == walk->end ? code : code + sizeof start_code;
        return walk->at == walk->end ? -1 : (int)(find_start_code(walk) - walk->at);
    }
    if (walk->end - walk->at <= walk->length_bytes)
        return -1;
    const int64_t size = AV_RB32(walk->at) >> (32 - 8 * walk->length_bytes);
    walk->at += walk->length_bytes;
    return size <= walk->end - walk->at ? (int)size : -1;
}

/* Zeros may pad the end of a unit, or lead up to a start code. */
static bool has_hole(const uint8_t *at, const uint8_t *end)
{
    static const uint8_t zeros[16];
    while ((at = memmem(at, end - at, zeros, sizeof zeros))) {
        while (at < end && !*at)
            at++;
        if (at < end && *at != 1)
            return true;
    }
    return false;
}

bool dn_units_have_hole(const AVCodecParameters *par, const AVPacket *packet)
{
    if (!has_units(par))
        return false;
    struct walk walk = start_walk(par, packet);
    int size = 0;
    for (; walk.length_bytes && (size = enter_unit(&walk)) > 0; walk.at += size)
        if (has_hole(walk.at, walk.at + size))
            return true;
    return !size && has_hole(walk.at, walk.end); /* a wrong length is a matter for the decoder */
}

static bool is_slice(const AVCodecParameters *par, const uint8_t *unit)
{
    return par->codec_id == AV_CODEC_ID_H264 ? (*unit & 31) <= 5 : *unit >> 1 < 32;
}

AVPacket *dn_units_headers(const AVCodecParameters *par, const AVPacket *packet)
{
    struct walk walk = start_walk(par, packet);
    AVPacket *copy = has_units(par) ? av_packet_clone(packet) : NULL;
    if (!copy || av_packet_make_writable(copy) < 0) {
        av_packet_free(&copy);
        return NULL;
    }
    uint8_t *to = copy->data;
    for (int size; (size = enter_unit(&walk)) > 0; walk.at += size) {
        const int kept = is_slice(par, walk.at) ? FFMIN(size, SLICE_HEADER_BYTES) : size;
        to = mempcpy(to, start_code, walk.length_bytes ? 0 : sizeof start_code);
        for (int byte = walk.length_bytes - 1; byte >= 0; byte--)
            *to++ = (uint8_t)(kept >> 8 * byte);
        to = mempcpy(to, walk.at, kept);
    }
    av_shrink_packet(copy, (int)(to - copy->data));
    return copy;
}
