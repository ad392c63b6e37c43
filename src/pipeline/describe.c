/* The JSON of plans, warnings and noise. */
#include "pipeline/describe.h"

#include <math.h>

#include "job/json.h"

static json_t *describe_stream(const struct dn_plan *plan, const AVStream *stream)
{
    static const char *const fates[] = {[DN_DROPPED] = "dropped",
                                        [DN_DENOISED] = "denoised",
                                        [DN_COPIED] = "copied",
                                        [DN_REBUILT] = "rebuilt"};
    const AVCodecParameters *par = stream->codecpar;
    const char *type = av_get_media_type_string(par->codec_type);
    const bool by_tag = !par->codec_id && par->codec_tag;
    return json_pack("{s:i, s:s, s:s, s:s}", "index", stream->index, "type",
                     type ? type : "unknown", "codec",
                     by_tag ? av_fourcc2str(par->codec_tag) : avcodec_get_name(par->codec_id),
                     "action", fates[plan->fates[stream->index]]);
}

json_t *dn_describe_plan(const struct dn_plan *plan)
{
    const struct dn_input *input = plan->setup.input;
    const struct dn_picture *picture = &input->picture;
    const struct dn_target *target = &plan->encoder.target;
    json_t *streams = json_array();
    for (int i = 0; i < input->stream_count; i++)
        json_array_append_new(streams, describe_stream(plan, input->demuxer->streams[i]));
    char rate[32];
    snprintf(rate, sizeof rate, "%d/%d", picture->rate.num, picture->rate.den);
    return json_pack("{s:o, s:i, s:i, s:s, s:s, s:s, s:s, s:s, s:s?, s:s, s:o}", "frames",
                     input->frames_total < 0 ? json_null() : json_integer(input->frames_total),
                     "width", picture->format.width, "height", picture->format.height, "frame_rate",
                     rate, "scan",
                     !picture->interlaced ? "progressive"
                     : picture->top_first ? "tff"
                                          : "bff",
                     "container", DN_CONTAINER_NAME(plan->container), "decoder",
                     input->decoder->name, "encoder", dn_target_name(target), "profile",
                     target->profile ? dn_profile_names[target->profile] : NULL, "pixel_format",
                     av_get_pix_fmt_name(target->pixels), "streams", streams);
}

json_t *dn_describe_warnings(const struct dn_report *report)
{
    json_t *list = json_array();
    for (int i = 0; i < report->warning_count; i++)
        json_array_append_new(list,
                              json_pack("{s:s, s:o}", "code", report->warnings[i].code, "message",
                                        dn_json_text(report->warnings[i].message)));
    return list;
}

json_t *dn_describe_noise(const struct dn_format *format, const struct dn_source_totals *totals)
{
    if (!totals->noise_known)
        return json_null();
    json_t *noise = json_object();
    for (int p = 0; p < format->planes; p++)
        json_object_set_new(noise, (char[]){(format->rgb ? "rgb" : "yuv")[p], '\0'},
                            dn_json_number(round(totals->noise[p] * 100) / 100));
    return noise;
}

json_t *dn_describe_decoder(const struct dn_input *input, const struct dn_source_totals *totals)
{
    return totals->on_hardware ? json_sprintf("%s_nvdec", avcodec_get_name(input->decoder->id))
                               : json_string(input->decoder->name);
}
