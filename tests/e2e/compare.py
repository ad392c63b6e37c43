"""What differs between a source and its denoised copy, as ffprobe and ffmpeg see them."""

import json
import subprocess
from fractions import Fraction
from functools import cached_property

import numpy as np
from awkward import ffmpeg

PROPERTIES = (
    *("width", "height", "pix_fmt", "sample_aspect_ratio", "color_range", "color_space"),
    *("color_transfer", "color_primaries", "sample_rate", "channels"),
)
STREAM_TAGS = ("language", "title", "timecode", "reel_name", "filename", "mimetype")
RENEWED_TAGS = (
    *("encoder", "brand", "minor_version", "uid", "umid", "company_name", "product_"),
    *("application_platform", "toolkit_", "modification_date", "software"),
)
UNSET = (None, "unknown", "und", "0:1", "1:1", "tv")
KEPT_SIDE_DATA = ("Mastering display", "Content light", "ATSC A53", "Display Matrix")
TICK = 0.0011


def side_data(item):
    """Muxers round the fractions of mastering values differently, so five digits count."""

    def plain(value):
        is_ratio = isinstance(value, str) and value.replace("/", "", 1).isdigit()
        return f"{float(Fraction(value)):.5g}" if is_ratio else value

    entries = item.get("side_data_list", [])
    kept = [e for e in entries if e.get("side_data_type", "").startswith(KEPT_SIDE_DATA)]
    return sorted({str({key: plain(value) for key, value in entry.items()}) for entry in kept})


class Media:
    def __init__(self, path):
        self.url = f"file:{path}"
        sections = ["-show_streams", "-show_format", "-show_chapters", "-show_frames"]
        command = ["ffprobe", "-v", "quiet", "-of", "json", *sections, self.url]
        whole = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        self.streams, self.format = whole["streams"], whole["format"]
        self.chapters = [
            (round(float(c["start_time"]), 2), c["tags"]["title"]) for c in whole["chapters"]
        ]
        self.video = next(s for s in self.streams if s["codec_type"] == "video")
        self.frames = [f for f in whole["frames"] if f.get("stream_index") == self.video["index"]]
        self.times = [float(f.get("best_effort_timestamp_time", "nan")) for f in self.frames]
        self.captioned = [n for n, f in enumerate(self.frames) if "A53" in str(side_data(f))]

    def decode(self, graph, *options):
        """The picture through a filter graph that ends in one 16-bit plane, in 8-bit codes."""
        picture = ["-map", f"0:{self.video['index']}", "-fps_mode", "passthrough", "-vf", graph]
        raw = ffmpeg(*options, "-noautorotate", "-i", self.url, *picture, "-f", "rawvideo", "-")
        shape = (-1, self.video["height"], self.video["width"])
        return np.frombuffer(raw, "<u2").reshape(shape) / np.float32(257)

    @cached_property
    def luma(self):
        return self.decode("format=gray16le")

    @property
    def alpha(self):
        decoder = ["-c:v", "libvpx-vp9"] if self.video["codec_name"] == "vp9" else []
        return self.decode("alphaextract,format=gray16le", *decoder)

    def copied_hashes(self):
        """Sound as decoded, so that priming counts; all else as stored."""
        kinds = ("audio", "subtitle", "video")
        others = [s for s in self.streams if s is not self.video and s["codec_type"] in kinds]
        maps = [word for s in others for word in ("-map", f"0:{s['index']}")]
        coding = ["-c", "copy", "-c:a", "pcm_s32le", "-f", "streamhash", "-"]
        return ffmpeg("-i", self.url, *maps, *coding) if maps else b""

    def facts(self):
        """What must be the same in both files."""
        facts = {
            "streams": [(s["codec_type"], s.get("codec_name")) for s in self.streams],
            "chapters": self.chapters,
            "copied streams": self.copied_hashes(),
            "frames": len(self.frames),
            "fields": {
                (f["interlaced_frame"], f["interlaced_frame"] & f["top_field_first"])
                for f in self.frames
            },
            "first frame's side data": side_data(self.frames[0]),
            "captioned frames": self.captioned,
        }
        for s in self.streams:
            at = f"stream {s['index']}"
            facts |= {f"{at} {key}": s[key] for key in PROPERTIES if s.get(key) not in UNSET}
            facts[f"{at} side data"] = side_data(s)
        return facts

    def marks(self):
        """What the output must have, though it may have more."""
        tags = {key.lower(): value for key, value in self.format.get("tags", {}).items()}
        marks = {key: tags[key] for key in tags if not any(word in key for word in RENEWED_TAGS)}
        for s in self.streams:
            at = f"stream {s['index']}"
            marks |= {f"{at} {key}": 1 for key, value in s["disposition"].items() if value}
            tags = {key.lower(): value for key, value in s.get("tags", {}).items()}
            marks |= {f"{at} {k}": tags[k] for k in STREAM_TAGS if tags.get(k) not in UNSET}
        return marks

    def offsets(self):
        """When each sound starts, and each frame comes, counted from the first frame."""
        sounds = [s for s in self.streams if s["codec_type"] == "audio" and "start_time" in s]
        starts = [float(s["start_time"]) - float(self.video["start_time"]) for s in sounds]
        return np.array(starts + [time - self.times[0] for time in self.times])


def differences(source, output):
    wanted, got, marks = source.facts(), output.facts(), output.marks()
    keys = wanted.keys() | got.keys()
    found = {key: (wanted.get(key), got.get(key)) for key in keys}
    found |= {key: (value, marks.get(key)) for key, value in source.marks().items()}
    found = {key: pair for key, pair in found.items() if pair[0] != pair[1]}
    if not found and (abs(source.offsets() - output.offsets()) > TICK).any():
        found["times"] = (source.offsets(), output.offsets())
    return found


def picture_hashes(*paths):
    """One hash of all the decoded samples for each file."""
    inputs = [word for path in paths for word in ("-i", f"file:{path}")]
    maps = [word for n in range(len(paths)) for word in ("-map", f"{n}:v:0")]
    lines = ffmpeg(*inputs, *maps, "-fps_mode", "passthrough", "-f", "streamhash", "-").split()
    return [line.split(b"=")[1] for line in lines]
