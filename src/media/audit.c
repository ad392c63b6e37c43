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
    MAX_SURFACES = 32,
    THUMBNAIL_SIDE_PX = 64 /* what mapping a picture scales it to */
};

struct dn_audit {
    CudaFunctions *cuda;
    CuvidFunctions *cuvid;
    CUcontext context;
    enum AVCodecID id;
    AVBSFContext *to_annex_b;
    AVPacket *packet;
    CUvideoparser parser;
    CUvideodecoder decoder;
    int64_t sent, concealed;
    int64_t numbers[MAX_SURFACES]; /* of the packet that each surface was decoded from */
    bool begun; /* pictures shown before the first one lack their references, and are dropped */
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
    const int surfaces = FFMIN(format->min_num_decode_surfaces + PICTURES_IN_FLIGHT, MAX_SURFACES);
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
    audit->numbers[(unsigned)picture->CurrPicIdx % MAX_SURFACES] = audit->sent;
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
    const int64_t number = audit->numbers[(unsigned)picture->picture_index % MAX_SURFACES];
    audit->begun |= number == 1 || audit->sent > MAX_SURFACES;
    if (verdict.decodeStatus >= cuvidDecodeStatus_Error && audit->begun && !audit->concealed)
        audit->concealed = number;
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

/* Starts the filter, which takes the parameter sets in the container's form. It repeats them only
 * at IDR pictures, and a clip may start at another. */
static bool take_sets(struct dn_audit *audit, const uint8_t *sets, size_t size)
{
    const char *name = audit->id == AV_CODEC_ID_H264 ? "h264_mp4toannexb" : "hevc_mp4toannexb";
    av_bsf_free(&audit->to_annex_b);
    if (av_bsf_alloc(av_bsf_get_by_name(name), &audit->to_annex_b) < 0)
        return false;
    AVCodecParameters *par = audit->to_annex_b->par_in;
    par->codec_id = audit->id;
    par->extradata = av_mallocz(size + AV_INPUT_BUFFER_PADDING_SIZE);
    if (par->extradata && size)
        memcpy(par->extradata, sets, par->extradata_size = (int)size);
    if (!par->extradata || av_bsf_init(audit->to_annex_b) < 0)
        return false;
    par = audit->to_annex_b->par_out;
    if (par->extradata_size)
        parse(audit, (CUVIDSOURCEDATAPACKET){0, par->extradata_size, par->extradata, 0});
    return true;
}

static bool open_parser(struct dn_audit *audit)
{
    CUVIDPARSERPARAMS parsing = {
        .CodecType = audit->id == AV_CODEC_ID_H264 ? cudaVideoCodec_H264 : cudaVideoCodec_HEVC,
        .ulMaxNumDecodeSurfaces = 1,
        .ulErrorThreshold = 100,
        .ulMaxDisplayDelay = PICTURES_IN_FLIGHT,
        .pUserData = audit,
        .pfnSequenceCallback = on_sequence,
        .pfnDecodePicture = on_coded_picture,
        .pfnDisplayPicture = on_shown_picture,
    };
    return !cuda_load_functions(&audit->cuda, NULL) && !cuvid_load_functions(&audit->cuvid, NULL) &&
           worked(audit, audit->cuvid->cuvidCreateVideoParser(&audit->parser, &parsing));
}

struct dn_audit *dn_audit_open(const AVCodecParameters *par, AVBufferRef *device,
                               const AVPacket *first)
{
    struct dn_audit *audit = av_mallocz(sizeof *audit);
    if (!audit)
        return NULL;
    const AVCUDADeviceContext *cuda = ((AVHWDeviceContext *)device->data)->hwctx;
    audit->context = cuda->cuda_ctx;
    audit->id = par->codec_id;
    audit->packet = av_packet_alloc();
    int64_t concealed = 0;
    if (!audit->packet || !open_parser(audit) ||
        !take_sets(audit, par->extradata, par->extradata_size) ||
        !dn_audit_send(audit, first, &concealed) || concealed)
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

static void take_packet(struct dn_audit *audit, const AVPacket *packet)
{
    AVPacket *units = audit->packet;
    size_t size;
    const uint8_t *sets = av_packet_get_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA, &size);
    audit->sent++;
    if ((sets && size && !take_sets(audit, sets, size)) || av_packet_ref(units, packet) < 0)
        audit->failed = true;
    else if (av_bsf_send_packet(audit->to_annex_b, units) < 0 ||
             av_bsf_receive_packet(audit->to_annex_b, units) < 0)
        audit->concealed = audit->sent;
    else /* the flag has it decoded now, while its number is known */
        parse(audit, (CUVIDSOURCEDATAPACKET){CUVID_PKT_ENDOFPICTURE, units->size, units->data, 0});
    av_packet_unref(units);
}

bool dn_audit_send(struct dn_audit *audit, const AVPacket *packet, int64_t *concealed)
{
    audit->concealed = 0;
    if (!packet)
        parse(audit, (CUVIDSOURCEDATAPACKET){.flags = CUVID_PKT_ENDOFSTREAM});
    else if (!audit->failed)
        take_packet(audit, packet);
    *concealed = audit->concealed;
    return !audit->failed;
}
