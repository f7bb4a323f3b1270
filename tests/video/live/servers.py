"""Real HTTP and RTSP servers on loopback, which stream images in a loop and can drop their clients."""

import base64
import http.server
import math
import re
import socketserver
import struct
import threading
import time
from contextlib import suppress

import av
import cv2

CREDENTIALS = "ann:s3cret"


class CameraServer(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, images, scheme):
        super().__init__(("127.0.0.1", 0), {"http": MjpegHandler, "rtsp": RtspHandler}[scheme])
        self.images, self.is_available, self.frame_index = images, True, 0
        self.url = f"{scheme}://{CREDENTIALS}@127.0.0.1:{self.server_address[1]}/cam"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def generate_images(self):
        while self.is_available:
            yield self.images[self.frame_index % len(self.images)]
            self.frame_index += 1
            time.sleep(1 / 30)

    def __exit__(self, *_):
        self.is_available = False
        self.shutdown()
        self.server_close()


class SegmentServer(http.server.ThreadingHTTPServer):
    """Serves `segments` (MPEG-TS bytes) as an HLS playlist, and at /burst as one response that arrives in bursts.

    A live playlist starts with three segments at the first request, and gains one every `segment_seconds`.
    """

    def __init__(self, segments, segment_seconds, *, is_live, latency=0.0):
        super().__init__(("127.0.0.1", 0), SegmentHandler)
        self.segments, self.segment_seconds, self.is_live, self.latency = segments, segment_seconds, is_live, latency
        self.start_time, self.max_segment_count, self.is_available = None, len(segments), True
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def build_playlist(self):
        self.start_time = self.start_time or time.monotonic()
        published_count = 3 + int((time.monotonic() - self.start_time) / self.segment_seconds)
        count = min(published_count, self.max_segment_count) if self.is_live else len(self.segments)
        lines = ["#EXTM3U", f"#EXT-X-TARGETDURATION:{math.ceil(self.segment_seconds)}", "#EXT-X-MEDIA-SEQUENCE:0"]
        lines += [f"#EXTINF:{self.segment_seconds},\n{index}.ts" for index in range(count)]
        return "\n".join(lines + ["#EXT-X-ENDLIST"] * (count == len(self.segments)) + [""]).encode()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class SegmentHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        time.sleep(server.latency)
        if not server.is_available:
            self.send_error(503)
            return
        with suppress(OSError):
            self.send_response(200)
            if self.path == "/burst":
                self.end_headers()
                for segment in server.segments:
                    self.wfile.write(segment)
                    time.sleep(server.segment_seconds)
                return
            body = server.segments[int(self.path[1:-3])] if self.path.endswith(".ts") else server.build_playlist()
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class AuthenticatingHandler(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            while self.server.is_available and (
                request := "".join(iter(lambda: self.rfile.readline().decode().rstrip() + "\n", "\n"))
            ):
                if base64.b64encode(CREDENTIALS.encode()).decode() not in request:
                    self.send_response(
                        request, "401 Unauthorized", 'WWW-Authenticate: Basic realm="cam"', "Content-Length: 0"
                    )
                else:
                    self.handle_request(request)

    def send_response(self, request, status, *headers, body=""):
        lines = [f"{request.splitlines()[0].split()[-1]} {status}", *re.findall(r"CSeq: \d+", request), *headers]
        self.wfile.write(("\r\n".join(lines) + "\r\n\r\n" + body).encode())


class MjpegHandler(AuthenticatingHandler):
    def handle_request(self, request):
        self.send_response(request, "200 OK", "Content-Type: multipart/x-mixed-replace; boundary=frame")
        for image in self.server.generate_images():
            jpeg = cv2.imencode(".jpg", image)[1].tobytes()
            self.wfile.write(
                b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)
            )


class RtspHandler(AuthenticatingHandler):
    """H.264 over RTP, interleaved in the TCP connection, one NAL unit to a packet."""

    def handle_request(self, request):
        sdp = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:0\r\n" * request.startswith(
            "DESCRIBE"
        )
        transport = "Transport: RTP/AVP/TCP;unicast;interleaved=0-1"
        self.send_response(request, "200 OK", "Session: 1", transport, f"Content-Length: {len(sdp)}", body=sdp)
        if not request.startswith("PLAY"):
            return
        codec, sequence = av.CodecContext.create("libx264", "w"), 0
        codec.height, codec.width = self.server.images[0].shape[:2]
        codec.pix_fmt, codec.options = "yuv420p", {"tune": "zerolatency", "x264-params": "slice-max-size=1200"}
        for index, image in enumerate(self.server.generate_images()):
            for packet in codec.encode(av.VideoFrame.from_ndarray(image, "bgr24")):
                units = re.split(b"\0?\0\0\1", bytes(packet))[1:]
                for unit in units:
                    sequence += 1
                    rtp = struct.pack(">BBHII", 128, 96 + 128 * (unit is units[-1]), sequence % 65536, 3000 * index, 1)
                    self.wfile.write(struct.pack(">cBH", b"$", 0, len(rtp + unit)) + rtp + unit)
