/* Carrying over what describes a file. */
#include "media/tags.h"

#include <libavutil/avstring.h>
#include <libavutil/timecode.h>

bool dn_tag_is_renewed(const char *key)
{
    static const char *const starts[] = {
        "encoder",
        "major_brand",
        "minor_version",
        "compatible_brands",
        "vendor_id",
        "DURATION",
        "BPS",
        "NUMBER_OF_",
        "_STATISTICS_",
        "uid",
        "generation_uid",
        "company_name",
        "product_",
        "application_platform",
        "toolkit_version",
        "modification_date",
        "operational_pattern_ul",
        "material_package_umid",
        "file_package_umid",
        "software",
        "alpha_mode",
    };
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (av_stristart(key, starts[i], NULL))
            return true;
    return false;
}

void dn_tags_copy(AVDictionary **to, const AVDictionary *from)
{
    for (const AVDictionaryEntry *tag = NULL; (tag = dn_tag_next(from, tag));) {
        /* FFmpeg 8 lists a date twice if a file has it in two places. */
        const char *last = strcmp(tag->key, "creation_time") ? NULL : strrchr(tag->value, ';');
        if (!dn_tag_is_renewed(tag->key))
            av_dict_set(to, tag->key, last ? last + 1 : tag->value, 0);
    }
}

static const char *find_anywhere(const struct dn_input *input, const char *key)
{
    const AVDictionaryEntry *tag = av_dict_get(input->video->metadata, key, NULL, 0);
    if (!tag)
        tag = av_dict_get(input->demuxer->metadata, key, NULL, 0);
    for (int i = 0; i < input->stream_count && !tag; i++)
        tag = av_dict_get(input->demuxer->streams[i]->metadata, key, NULL, 0);
    return tag ? tag->value : NULL;
}

const char *dn_source_timecode(const struct dn_input *input)
{
    return find_anywhere(input, "timecode");
}

static void replace(AVDictionary **tags, const char *key, const char *value)
{
    if (av_dict_get(*tags, key, NULL, 0))
        av_dict_set(tags, key, value, 0);
}

static void carry_timecode(const struct dn_input *input, const struct dn_container *container,
                           int64_t skipped_us, AVFormatContext *muxer, AVStream *picture)
{
    const char *text = dn_source_timecode(input), *reel = find_anywhere(input, "reel_name");
    char moved[AV_TIMECODE_STR_SIZE];
    AVTimecode timecode;
    if (!text)
        return;
    if (input->trimmed &&
        av_timecode_init_from_string(&timecode, input->picture.rate, text, NULL) >= 0) {
        const int64_t start = input->video->start_time;
        const int64_t start_us = start == AV_NOPTS_VALUE
                                     ? 0
                                     : av_rescale_q(start, input->video->time_base, AV_TIME_BASE_Q);
        text = av_timecode_make_string(&timecode, moved,
                                       (int)av_rescale_q(FFMAX(skipped_us - start_us, 0),
                                                         AV_TIME_BASE_Q,
                                                         av_inv_q(input->picture.rate)));
        for (unsigned i = 0; i < muxer->nb_streams; i++)
            replace(&muxer->streams[i]->metadata, "timecode", text);
        replace(&muxer->metadata, "timecode", text);
    }
    /* A tag on the file would have QuickTime's muxer give every picture a track. */
    if (container->traits & DN_QUICKTIME)
        av_dict_set(&muxer->metadata, "timecode", NULL, 0);
    const bool on_picture =
        container->traits & DN_QUICKTIME ||
        (container->traits & DN_MATROSKA && !av_dict_get(muxer->metadata, "timecode", NULL, 0));
    av_dict_set(on_picture ? &picture->metadata : &muxer->metadata, "timecode", text, 0);
    if (reel && (!(container->traits & DN_MATROSKA) || !dn_container_matches(container, input)))
        av_dict_set(on_picture ? &picture->metadata : &muxer->metadata, "reel_name", reel, 0);
}

static bool carry_chapters(const struct dn_input *input, int64_t skipped_us, AVFormatContext *muxer)
{
    const AVFormatContext *demuxer = input->demuxer;
    if (demuxer->nb_chapters &&
        !(muxer->chapters = av_calloc(demuxer->nb_chapters, sizeof(AVChapter *))))
        return false;
    for (unsigned i = 0; i < demuxer->nb_chapters; i++) {
        const AVChapter *from = demuxer->chapters[i];
        const int64_t skipped = av_rescale_q(skipped_us, AV_TIME_BASE_Q, from->time_base);
        const int64_t last =
            input->window_end == INT64_MAX
                ? INT64_MAX
                : av_rescale_q(input->window_end, input->video->time_base, from->time_base);
        if (input->trimmed && (from->end <= skipped || from->start >= last))
            continue;
        AVChapter *to = av_mallocz(sizeof *to);
        if (!to)
            return false;
        muxer->chapters[muxer->nb_chapters++] = to;
        *to = (AVChapter){.id = from->id, .time_base = from->time_base};
        to->start = FFMAX(av_sat_sub64(from->start, skipped), 0);
        to->end = FFMAX(av_sat_sub64(FFMIN(from->end, last), skipped), to->start);
        av_dict_copy(&to->metadata, from->metadata, 0);
    }
    return true;
}

bool dn_tags_carry(const struct dn_input *input, const struct dn_container *container,
                   int64_t skipped_us, AVFormatContext *muxer, AVStream *picture)
{
    dn_tags_copy(&muxer->metadata, input->demuxer->metadata);
    if (container->traits & DN_TRANSPORT && input->demuxer->nb_programs)
        dn_tags_copy(&muxer->metadata, input->demuxer->programs[0]->metadata);
    carry_timecode(input, container, skipped_us, muxer, picture);
    return carry_chapters(input, skipped_us, muxer);
}

bool dn_tags_need_keys(const AVDictionary *tags, bool mp4)
{
    static const char both[] = "title,artist,album,date,comment,genre,copyright,creation_time,"
                               "description,location,location-eng,keywords";
    static const char in_mp4[] = "album_artist,composer,grouping,lyrics,synopsis,show,episode_id,"
                                 "network,episode_sort,season_number,media_type,hd_video,track,"
                                 "disc,compilation,gapless_playback";
    for (const AVDictionaryEntry *tag = NULL; (tag = dn_tag_next(tags, tag));) {
        char key[64];
        av_strlcpy(key, tag->key, sizeof key);
        char *language = strrchr(key, '-');
        if (!mp4 && language && strlen(language) == 4)
            *language = '\0';
        if (!av_match_name(key, both) && !av_match_name(key, mp4 ? in_mp4 : "author,make,model"))
            return true;
    }
    return false;
}

void dn_tags_mark_matrix(const AVCodecContext *encoder, AVPacket *packet)
{
    enum {
        COLOUR_VOLUME = 0x2c
    };
    const enum AVColorSpace matrix = encoder->colorspace;
    const int volume = matrix == AVCOL_SPC_BT2020_NCL ? 1 : matrix == AVCOL_SPC_BT2020_CL ? 2 : 0;
    if (volume && encoder->codec_id == AV_CODEC_ID_DNXHD &&
        encoder->profile > DN_AV_PROFILE(DNXHD) && packet->size > COLOUR_VOLUME &&
        av_packet_make_writable(packet) >= 0)
        packet->data[COLOUR_VOLUME] |= volume << 1;
}
