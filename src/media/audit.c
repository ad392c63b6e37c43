/* The driver's own parser and decoder, asked only for each picture's status. */
#include "media/audit.h"

#include <libavcodec/bsf.h>
#include <libavutil/hwcontext.h>

#define FFNV_LOG_FUNC(context, ...) (void)(context)
#define FFNV_DEBUG_LOG_FUNC(context, ...)
#include <ffnvcodec/dynlink_loader.h>

#include <libavutil/hwcontext_cuda.h>

enum {
    PICTURES_IN_FLIGHT = 3,
    THUMBNAIL_SIDE_PX = 64 /* what mapping a picture scales it to */
};

struct dn_audit {
    CudaFunctions *cuda;
    CuvidFunctions *cuvid;
    CUcontext context;
    AVBSFContext *to_annex_b;
    AVPacket *packet;
    CUvideoparser parser;
    CUvideodecoder decoder;
    int64_t first_time; /* pictures shown before it lack their references, and are dropped */
    int64_t damaged_at;
    bool failed;
};

bool dn_audit_covers(enum AVCodecID id)
{
    return id == AV_CODEC_ID_H264 || id == AV_CODEC_ID_HEVC;
}

static bool worked(struct dn_audit *audit, CUresult result)
{
    audit->failed |= result != CUDA_SUCCESS;
    return !audit->failed;
}

/* Returns how many surfaces the parser may use. */
static int on_sequence(void *context, CUVIDEOFORMAT *format)
{
    struct dn_audit *audit = context;
    const int surfaces = format->min_num_decode_surfaces + PICTURES_IN_FLIGHT;
    CUVIDDECODECREATEINFO wanted = {
        .ulWidth = format->coded_width,
        .ulHeight = format->coded_height,
        .ulNumDecodeSurfaces = surfaces,
        .CodecType = format->codec,
        .ChromaFormat = format->chroma_format,
        .bitDepthMinus8 = format->bit_depth_luma_minus8,
        .OutputFormat = cudaVideoSurfaceFormat_NV12,
        .ulTargetWidth = THUMBNAIL_SIDE_PX,
        .ulTargetHeight = THUMBNAIL_SIDE_PX,
        .ulNumOutputSurfaces = 1,
    };
    if (audit->decoder)
        audit->cuvid->cuvidDestroyDecoder(audit->decoder);
    audit->decoder = NULL;
    return worked(audit, audit->cuvid->cuvidCreateDecoder(&audit->decoder, &wanted)) ? surfaces : 0;
}

static int on_coded_picture(void *context, CUVIDPICPARAMS *picture)
{
    struct dn_audit *audit = context;
    return worked(audit, audit->cuvid->cuvidDecodePicture(audit->decoder, picture));
}

/* Mapping a picture is the way to wait for it. */
static int on_shown_picture(void *context, CUVIDPARSERDISPINFO *picture)
{
    struct dn_audit *audit = context;
    const CuvidFunctions *cuvid = audit->cuvid;
    CUVIDPROCPARAMS plain = {.progressive_frame = 1};
    CUVIDGETDECODESTATUS verdict = {0};
    CUdeviceptr samples;
    unsigned stride;
    if (!picture || !worked(audit, cuvid->cuvidMapVideoFrame(audit->decoder, picture->picture_index,
                                                             &samples, &stride, &plain)))
        return !audit->failed;
    worked(audit, cuvid->cuvidGetDecodeStatus(audit->decoder, picture->picture_index, &verdict));
    if (verdict.decodeStatus >= cuvidDecodeStatus_Error &&
        picture->timestamp >= audit->first_time && audit->damaged_at == AV_NOPTS_VALUE)
        audit->damaged_at = picture->timestamp;
    return worked(audit, cuvid->cuvidUnmapVideoFrame(audit->decoder, samples));
}

static void parse(struct dn_audit *audit, CUVIDSOURCEDATAPACKET bytes)
{
    CUcontext previous;
    if (!worked(audit, audit->cuda->cuCtxPushCurrent(audit->context)))
        return;
    worked(audit, audit->cuvid->cuvidParseVideoData(audit->parser, &bytes));
    audit->cuda->cuCtxPopCurrent(&previous);
}

static bool open_parser(struct dn_audit *audit, const AVCodecParameters *par)
{
    const bool h264 = par->codec_id == AV_CODEC_ID_H264;
    CUVIDPARSERPARAMS parsing = {
        .CodecType = h264 ? cudaVideoCodec_H264 : cudaVideoCodec_HEVC,
        .ulMaxNumDecodeSurfaces = 1,
        .ulErrorThreshold = 100,
        .ulMaxDisplayDelay = PICTURES_IN_FLIGHT,
        .pUserData = audit,
        .pfnSequenceCallback = on_sequence,
        .pfnDecodePicture = on_coded_picture,
        .pfnDisplayPicture = on_shown_picture,
    };
    if (av_bsf_alloc(av_bsf_get_by_name(h264 ? "h264_mp4toannexb" : "hevc_mp4toannexb"),
                     &audit->to_annex_b) < 0 ||
        avcodec_parameters_copy(audit->to_annex_b->par_in, par) < 0 ||
        av_bsf_init(audit->to_annex_b) < 0 ||
        !worked(audit, audit->cuvid->cuvidCreateVideoParser(&audit->parser, &parsing)))
        return false;
    /* The filter repeats the parameter sets only at IDR pictures, and a clip may start at another.
     */
    const AVCodecParameters *sets = audit->to_annex_b->par_out;
    if (sets->extradata_size)
        parse(audit, (CUVIDSOURCEDATAPACKET){0, sets->extradata_size, sets->extradata, 0});
    return true;
}

struct dn_audit *dn_audit_open(const AVCodecParameters *par, AVBufferRef *device,
                               const AVPacket *first)
{
    struct dn_audit *audit = av_mallocz(sizeof *audit);
    if (!audit)
        return NULL;
    const AVCUDADeviceContext *cuda = ((AVHWDeviceContext *)device->data)->hwctx;
    audit->context = cuda->cuda_ctx;
    audit->packet = av_packet_alloc();
    audit->first_time = first->pts == AV_NOPTS_VALUE ? 0 : first->pts;
    int64_t too_early;
    if (!audit->packet || cuda_load_functions(&audit->cuda, NULL) ||
        cuvid_load_functions(&audit->cuvid, NULL) || !open_parser(audit, par) ||
        !dn_audit_send(audit, first, audit->first_time, &too_early))
        dn_audit_close(&audit);
    return audit;
}

void dn_audit_close(struct dn_audit **closing)
{
    struct dn_audit *audit = *closing;
    if (!audit)
        return;
    if (audit->parser)
        audit->cuvid->cuvidDestroyVideoParser(audit->parser);
    CUcontext previous;
    if (audit->decoder && audit->cuda->cuCtxPushCurrent(audit->context) == CUDA_SUCCESS) {
        audit->cuvid->cuvidDestroyDecoder(audit->decoder);
        audit->cuda->cuCtxPopCurrent(&previous);
    }
    cuvid_free_functions(&audit->cuvid);
    cuda_free_functions(&audit->cuda);
    av_bsf_free(&audit->to_annex_b);
    av_packet_free(&audit->packet);
    av_freep(closing);
}

bool dn_audit_send(struct dn_audit *audit, const AVPacket *packet, int64_t time,
                   int64_t *damaged_at)
{
    AVPacket *units = audit->packet;
    audit->damaged_at = AV_NOPTS_VALUE;
    if (!packet)
        parse(audit, (CUVIDSOURCEDATAPACKET){.flags = CUVID_PKT_ENDOFSTREAM});
    else if (av_packet_ref(units, packet) < 0)
        audit->failed = true;
    else if (av_bsf_send_packet(audit->to_annex_b, units) < 0 ||
             av_bsf_receive_packet(audit->to_annex_b, units) < 0)
        audit->damaged_at = time;
    else
        parse(audit, (CUVIDSOURCEDATAPACKET){CUVID_PKT_TIMESTAMP, units->size, units->data, time});
    av_packet_unref(units);
    *damaged_at = audit->damaged_at;
    return !audit->failed;
}
