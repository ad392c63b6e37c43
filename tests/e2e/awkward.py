"""Tiny, noisy files of each kind that transcoders tend to damage, made when first asked for."""

import re
import shlex
import shutil
import struct
import subprocess
from pathlib import Path


def picture(size="176x144", rate="25", frames=25):
    """The faint blur runs at 16 bits, so that deep formats hold more than 256 levels."""
    graph = f"testsrc2=s={size}:r={rate},trim=end_frame={frames},format=yuv444p"
    return f"-f lavfi -i {graph},noise=alls=16:allf=t,format=yuv444p16le,gblur=0.3"


def tone(seconds=1.0, tracks=0):
    return f"-f lavfi -i sine=r=48000:d={seconds}" + " -map 0" * bool(tracks) + " -map 1" * tracks


CLIP, TONE = picture(), tone()
SMALL = picture("96x64", frames=12)
SMALL_AV = f"{SMALL} {tone(0.48)}"
H264 = "-c:v libx264 -preset veryfast -crf 18 -pix_fmt yuv420p"
HEVC = "-c:v libx265 -preset ultrafast -crf 18 -pix_fmt yuv420p10le"
X265 = "-x265-params log-level=none"
VP9 = "-c:v libvpx-vp9 -deadline realtime"
FFV1 = "-c:v ffv1 -level 3 -g 1 -pix_fmt"
TAG_709 = "setparams=color_primaries=bt709:color_trc=bt709:colorspace=bt709"
TAG_2020 = "setparams=color_primaries=bt2020:colorspace=bt2020nc:range=tv:color_trc"
FIELDS = "-flags +ildct+ilme"
ALPHA = "-vf \"format=yuva444p16le,geq=lum='p(X,Y)':a='65535*X/W*mod(X+Y,2)'\""
HDR10 = (
    "chromaloc=2:max-cll=1234,321:"
    "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(40000000,50)"
)
ODD_NAME = "take:1 100%d 'é' 夜.mp4"

TEXTS = {
    "text.srt": "1\n00:00:00,200 --> 00:00:00,800\nHello\n",
    "chapters.txt": ";FFMETADATA1\ntitle=Reel 7\n"
    "[CHAPTER]\nTIMEBASE=1/1000\nSTART=0\nEND=400\ntitle=One\n"
    "[CHAPTER]\nTIMEBASE=1/1000\nSTART=400\nEND=1000\ntitle=Two\n",
    "empty.mp4": "",
}

# ffmpeg's arguments for each file. @name stands for another of the files.
COMMANDS = {
    "cover.jpg": f"{CLIP} -frames:v 1 -s 64x64",
    # Timing
    "plain.mp4": f"{CLIP} {TONE} {H264} -vf {TAG_709} -c:a aac",
    "vfr.mp4": f"{CLIP} {TONE} -vf \"settb=1/90000,setpts='N*2400+mod(N,3)*700+gte(N,12)*27000'\""
    f" -fps_mode passthrough -enc_time_base:v 1:90000 {H264} -bf 0 -c:a aac",
    "film-rate.mkv": f"{picture(rate='24000/1001', frames=24)} {H264}",
    "start-one-hour.ts": f"{CLIP} {TONE} {H264} -c:a mp2 -output_ts_offset 3600",
    "pts-wrap.ts": f"{CLIP} {TONE} {H264} -c:a mp2 -output_ts_offset 95441.8",
    "late-video.mkv": f"-itsoffset 0.4 -i @plain.mp4 {TONE} -map 0:v -map 1 -c:v copy -c:a flac",
    "edit-list.mp4": "-ss 0.4 -i @plain.mp4 -c copy",
    "b-frames.avi": f"{CLIP} -c:v mpeg4 -q:v 3 -bf 2",
    "one-frame.mp4": f"{CLIP} -frames:v 1 {H264}",
    "opus.webm": f"{SMALL_AV} {VP9} -pix_fmt yuv420p -c:a libopus",
    "fragmented.mp4": f"{SMALL_AV} {H264} -g 4 -movflags frag_keyframe+empty_moov",
    "dvd.vob": f"{SMALL_AV} -c:v mpeg2video -q:v 3 -pix_fmt yuv420p -bf 2 -c:a ac3",
    "long.ts": f"{picture('96x64', frames=200)} {tone(8)} {H264} -g 40 -x264-params open-gop=1",
    "long.mov": "-i @long.ts -c:v copy -c:a pcm_s16le -timecode 01:00:00:00",
    "long.mkv": "-i @long.ts -c copy",
    # Geometry and fields
    "anamorphic.mp4": f"{CLIP} -vf setsar=16/11 {H264}",
    "container-aspect.mkv": "-i @plain.mp4 -c copy -aspect 16:9",
    "odd-size.webm": f"{CLIP} -vf scale=175:143,setsar=1 {VP9} -pix_fmt yuv420p",
    "tiny.mkv": f"{CLIP} -vf scale=8:6,setsar=1 -c:v ffv1 -pix_fmt yuv420p",
    "interlaced-tff.mp4": f"{picture('352x288', '50', 50)} -vf interlace=tff:lowpass=off"
    f" {H264} {FIELDS}",
    "interlaced-bff.m2ts": f"{SMALL_AV} -vf setfield=bff {H264} {FIELDS} -x264-params bff=1"
    " -c:a ac3",
    "dv-411-bff.avi": f"{picture('720x480', '60000/1001', 8)} -vf interlace=bff:lowpass=off"
    " -c:v dvvideo -pix_fmt yuv411p -aspect 4:3",
    "small.h264": f"{CLIP} {H264} -bf 0",
    "large.h264": f"{CLIP} {H264} -bf 0 -s 352x288",
    "size-change.ts": "-r 25 -i @both.h264 -c copy",
    # Colour and sample formats
    "full-range.mp4": f"{CLIP} {H264} -pix_fmt yuvj420p -vf {TAG_709}",
    "mjpeg-422.avi": f"{CLIP} -c:v mjpeg -q:v 3 -pix_fmt yuvj422p",
    "hdr10.mp4": f"{CLIP} {HEVC} -vf {TAG_2020}=smpte2084 -tag:v hvc1 -x265-params"
    f" 'log-level=none:{HDR10}'",
    "hlg.mov": f"{CLIP} {HEVC} -vf {TAG_2020}=arib-std-b67 -tag:v hvc1 {X265}",
    "h264-422-10bit.mp4": f"{CLIP} {H264} -pix_fmt yuv422p10le -vf {TAG_709}",
    "ffv1-444-12bit.mkv": f"{CLIP} {FFV1} yuv444p12le",
    "ffv1-rgb-10bit.mkv": f"{CLIP} {FFV1} gbrp10le",
    "grey-16bit.mkv": f"{CLIP} {FFV1} gray16le",
    "packed-uyvy.mov": f"{CLIP} -c:v rawvideo -pix_fmt uyvy422 -tag:v 2vuy",
    "prores-4444-alpha.mov": f"{SMALL} {ALPHA} -c:v prores_ks -profile:v 4444"
    " -pix_fmt yuva444p10le",
    "vp9-alpha.webm": f"{SMALL} {ALPHA} {VP9} -pix_fmt yuva420p",
    "animation-argb.mov": f"{SMALL} {ALPHA} -c:v qtrle -pix_fmt argb",
    "av1.mp4": f"{SMALL} -c:v libaom-av1 -cpu-used 8 -usage realtime -pix_fmt yuv420p",
    # Broadcast and post-production
    "prores-hq-timecode.mov": f"{picture(rate='30000/1001', frames=30)} {tone(tracks=2)}"
    f" -c:v prores_ks -profile:v hq -pix_fmt yuv422p10le -vf {TAG_709} -c:a pcm_s24le"
    " -timecode '00:59:59;15' -metadata:s:v reel_name=A001",
    "dnxhr-hqx.mxf": f"{picture('352x288', frames=10)} {tone(0.4, 4)} -c:v dnxhd"
    f" -profile:v dnxhr_hqx -pix_fmt yuv422p10le -vf {TAG_709} -c:a pcm_s24le"
    " -timecode 10:00:00:00",
    "xdcam-hd422.mxf": f"{picture('1920x1080', '50', 8)} {tone(0.16, 8)}"
    f" -vf interlace=tff:lowpass=off,{TAG_709} -c:v mpeg2video -pix_fmt yuv422p {FIELDS} -g 12"
    " -bf 2 -b:v 50M -minrate 50M -maxrate 50M -bufsize 17825792 -c:a pcm_s24le"
    " -timecode 09:59:30:00",
    "prores.mxf": f"{SMALL_AV} -c:v prores -pix_fmt yuv422p10le -c:a pcm_s24le",
    "short-sound.mov": f"{CLIP} -itsoffset 0.2 {tone(0.3)} {H264} -c:a pcm_s16le",
    # Everything that is not the picture
    "multi-audio.mp4": f"{CLIP} {tone(tracks=3)} {H264} -c:a:0 aac -c:a:1 ac3 -ac:a:1 6"
    " -c:a:2 aac -metadata:s:a:0 language=eng -metadata:s:a:1 language=deu"
    " -metadata:s:a:2 language=fra -disposition:a:0 0 -disposition:a:1 default",
    "pcm-audio.mp4": f"{CLIP} {TONE} {H264} -c:a pcm_s16be -ac 2 -f mov -brand XAVC",
    "subtitles-fonts.mkv": "-i @plain.mp4 -i @text.srt -i @chapters.txt -map 0 -map 1 -map 1"
    " -map_metadata 2 -c copy -c:s:1 ass -metadata:s:s:0 language=eng"
    " -metadata:s:s:1 language=swe -disposition:s:1 forced -attach @text.srt"
    " -metadata:s:t mimetype=font/ttf -metadata:s:t filename=font.ttf",
    "chapters-cover.mp4": "-i @plain.mp4 -i @text.srt -i @chapters.txt -i @cover.jpg -map 0"
    " -map 1 -map 3 -map_metadata 2 -c copy -c:s mov_text -disposition:v:1 attached_pic",
    "cover.mkv": "-i @plain.mp4 -c copy -attach @cover.jpg -metadata:s:t mimetype=image/jpeg",
    "camera-tags.mov": "-i @plain.mp4 -c copy -map_metadata -1 -movflags use_metadata_tags"
    " -metadata creation_time=2020-02-03T04:05:06Z -metadata com.apple.quicktime.make=Example"
    " -metadata asset_id=A-0042",
    "two-videos-audio-first.mkv": "-i @plain.mp4 -map 0:a -map 0:v -map 0:v -c copy",
    "placeholders.h264": f"{CLIP} {H264} -g 5 -sc_threshold 0 -bf 0 -bsf:v filter_units="
    f"remove_types=6,h264_metadata=sei_user_data={'43' * 16}+{'C' * 12}",
    "closed-captions.ts": "-r 25 -i @captions.h264 -c copy",
    # To be damaged, or with nothing to denoise
    "index-first.mp4": "-i @plain.mp4 -c copy -movflags faststart",
    "live.mkv": f"{CLIP} {H264} -live 1",
    "mpeg2.ts": f"{CLIP} -c:v mpeg2video -q:v 3 -pix_fmt yuv420p",
    "plain.y4m": f"{SMALL} -pix_fmt yuv420p",
    "audio-with-cover.m4a": f"{TONE} -i @cover.jpg -map 0 -map 1 -c:v copy"
    " -disposition:v attached_pic",
}


def rotated(data):
    """Turns the first track's matrix by 90 degrees."""
    at = data.index(b"tkhd") + 44
    return data[:at] + struct.pack(">5i", 0, -0x10000, 0, 0x10000, 0) + data[at + 20 :]


def captioned(data):
    """FFmpeg cannot author A/53 captions, so they take the place of other SEI of the same size."""
    words = iter([b"CE", b"EF", b"FI", b"IJ", b"JL"])  # letters whose codes have odd parity
    head = b"\x04\x1d\xb5\x00\x31GA94\x03\x46\xff\xfc\x94\x20\xfc\x94\xae\xfc\x94\x70\xfc"
    tail = b"\xfc\x94\x2f\xfc\x80\x80\xff"
    return re.sub(rb"(?s)..C{28}.", lambda _: head + next(words) + tail, data)


def cut(data):
    return data[: len(data) * 6 // 10]


def holed(data):
    at = len(data) // 2 // 188 * 188
    return data[:at] + bytes(8 * 188) + data[at + 8 * 188 :]


# Files that are other files' bytes, changed.
EDITS = {
    "rotated.mp4": (rotated, "plain.mp4"),
    "both.h264": (bytes.__add__, "small.h264", "large.h264"),
    "joined.ts": (bytes.__add__, "start-one-hour.ts", "start-one-hour.ts"),
    "mid-gop.ts": (lambda data: data[188 * 60 :], "long.ts"),
    "captions.h264": (captioned, "placeholders.h264"),
    ODD_NAME: (bytes, "plain.mp4"),
    "-dash.mp4": (bytes, "plain.mp4"),
    "really-matroska.mp4": (bytes, "film-rate.mkv"),
    "truncated.mp4": (cut, "index-first.mp4"),
    "no-index.mp4": (lambda data: data[:20000], "plain.mp4"),
    "corrupt-middle.ts": (holed, "mpeg2.ts"),
}


def ffmpeg(*words):
    command = ["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, words)]
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


class Library:
    def __init__(self, folder):
        self.folder = Path(folder)

    def make(self, name, command):
        words = [self[word[1:]] if word[0] == "@" else word for word in shlex.split(command)]
        ffmpeg(*words, self.folder / name)
        return self.folder / name

    def __getitem__(self, name):
        """The file's path. Do not change the file."""
        path = self.folder / name
        if path.exists():
            return path
        if name in TEXTS:
            path.write_text(TEXTS[name])
        elif name in EDITS:
            edit, *sources = EDITS[name]
            path.write_bytes(edit(*(self[source].read_bytes() for source in sources)))
        else:
            self.make(name, COMMANDS[name])
        return path

    def copy(self, name, folder):
        return Path(shutil.copy(self[name], folder))
