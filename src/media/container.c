/* The table of containers. */
#include "media/container.h"

#include <libavutil/avstring.h>

#define TRANSPORT_CODECS                                                                           \
    "h264,hevc,mpeg2video,mpeg1video,mpeg4,aac,aac_latm,mp2,mp3,ac3,eac3,dts,truehd,opus,s302m,"   \
    "dvb_subtitle,dvb_teletext,timed_id3,klv,bin_data"
#define PROGRAM_CODECS "mpeg2video,mpeg1video,h264,mp2,mp3,ac3,dts,pcm_dvd,dvd_subtitle"
#define RAW (DN_PICTURE_ONLY | DN_FIXED_RATE)
#define STILL(extensions, codec)                                                                   \
    {                                                                                              \
        extensions, NULL, "", RAW | DN_STILL, codec, codec                                         \
    }

static const struct dn_container containers[] = {
    {"mp4,m4v", "mp4", "mov", DN_QUICKTIME | DN_TIMECODE, "h264,hevc", NULL},
    {"mov,qt", "mov", "mov", DN_QUICKTIME | DN_TIMECODE, "prores,h264,hevc,png,ffv1", NULL},
    {"3gp", "3gp", "mov", DN_QUICKTIME, "h264", NULL},
    {"mkv", "matroska", "matroska", DN_MATROSKA | DN_TIMECODE, "h264,hevc,ffv1", NULL},
    {"webm", "webm", "matroska", DN_MATROSKA | DN_TIMECODE, "vp9",
     "vp8,vp9,av1,opus,vorbis,webvtt"},
    {"mxf", "mxf", "mxf", DN_FIXED_RATE | DN_TIMECODE, "dnxhd,h264",
     "dnxhd,prores,h264,mpeg2video,dvvideo,jpeg2000,ffv1,pcm_s16le,pcm_s24le,none,smpte_436m_anc"},
    {"ts,m2t", "mpegts", "mpegts", DN_TRANSPORT, "h264,hevc", TRANSPORT_CODECS},
    {"m2ts,mts", "mpegts", "mpegts", DN_TRANSPORT, "h264,hevc",
     TRANSPORT_CODECS ",pcm_bluray,hdmv_pgs_subtitle"},
    {"mpg,mpeg,vob,mod", "vob", "mpeg", 0, "mpeg2video", PROGRAM_CODECS},
    {"avi", "avi", "avi", DN_NO_REORDERING | DN_TIMECODE, "h264,ffv1", NULL},
    {"nut", "nut", "nut", DN_TIMECODE, "h264,hevc,ffv1", NULL},
    {"flv", "flv", "flv", 0, "h264", NULL},
    {"wmv,asf", "asf", "asf", DN_NO_REORDERING, "wmv2", NULL},
    {"ogv", "ogv", "ogg", 0, "theora", "theora,vp8,vorbis,opus,flac,speex"},
    {"dv,dif", "dv", "dv", DN_FIXED_RATE | DN_TIMECODE, "dvvideo", "dvvideo,pcm_s16le"},
    {"y4m", "yuv4mpegpipe", "yuv4mpegpipe", RAW, "wrapped_avframe", "wrapped_avframe"},
    {"ivf", "ivf", "ivf", DN_PICTURE_ONLY, "vp9", "vp8,vp9,av1"},
    {"h264,264", "h264", "h264", RAW, "h264", "h264"},
    {"hevc,h265,265", "hevc", "hevc", RAW, "hevc", "hevc"},
    {"m2v", "mpeg2video", "mpegvideo", RAW, "mpeg2video", "mpeg2video"},
    STILL("png", "png"),
    STILL("dpx", "dpx"),
    STILL("tif,tiff", "tiff"),
    STILL("jpg,jpeg", "mjpeg"),
    STILL("bmp", "bmp"),
    STILL("webp", "webp"),
    STILL("jp2", "jpeg2000"),
    STILL("pgm", "pgm"),
    STILL("ppm", "ppm"),
    {0},
};

const struct dn_container *dn_container_named(const char *extension)
{
    for (const struct dn_container *container = containers; container->extensions; container++)
        if (!strchr(extension, ',') && av_match_name(extension, container->extensions))
            return container;
    return NULL;
}

const char *dn_container_name(const struct dn_container *container, char name[8])
{
    snprintf(name, 8, "%.*s", (int)strcspn(container->extensions, ","), container->extensions);
    return name;
}

enum dn_status dn_container_find(const char *path, const struct dn_container **container,
                                 struct dn_error *err)
{
    const char *dot = strrchr(path, '.');
    *container = dn_container_named(dot ? dot + 1 : strcmp(path, "-") ? "?" : "y4m");
    if (*container)
        return DN_OK;
    char known[256] = "";
    for (const struct dn_container *each = containers; each->extensions; each++)
        av_strlcatf(known, sizeof known, " .%s", DN_CONTAINER_NAME(each));
    dn_fail(err, DN_UNSUPPORTED_FORMAT,
            "the output's extension picks its container, and %.500s has none of%s", path, known);
    return dn_blame(err, "/output");
}

bool dn_container_is_y4m(const struct dn_container *container)
{
    return !strcmp(container->extensions, "y4m");
}

bool dn_container_matches(const struct dn_container *container, const struct dn_input *input)
{
    return container->traits & DN_STILL ? input->is_still : dn_input_is(input, container->demuxer);
}

bool dn_container_may_hold(const struct dn_container *container, enum AVCodecID id)
{
    if (container->only)
        return av_match_name(avcodec_get_name(id), container->only);
    /* These muxers only have a list of tags, and one that lacks the codec may be ignored. */
    const AVOutputFormat *muxer = av_guess_format(container->muxer, NULL, NULL);
    return muxer && (container->traits & (DN_QUICKTIME | DN_MATROSKA) || !muxer->codec_tag ||
                     id == AV_CODEC_ID_RAWVIDEO || av_codec_get_tag(muxer->codec_tag, id) ||
                     avcodec_get_type(id) == AVMEDIA_TYPE_SUBTITLE);
}
