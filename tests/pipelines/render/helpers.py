import av
import cv2
import numpy as np

from mstrack import open_video

SIZE = 320, 240


def write_tracks(path, *tracks, labels=("a", "b", "c"), confidences=None):
    """Write a tracker's CSV, with each of `tracks` as boxes by frame. A box of None is lost."""
    lines = ["frame,id,label,x,y,w,h,confidence,state"]
    for track_id, (boxes, label) in enumerate(zip(tracks, labels, strict=False), 1):
        for frame, box in boxes.items() if isinstance(boxes, dict) else enumerate(boxes):
            cells = (
                ",,,,0,lost"
                if box is None
                else "{},{},{},{},{},tracked".format(*box, (confidences or {}).get(frame, 1))
            )
            lines.append(f"{frame},{track_id},{label},{cells}")
    path.write_text("\n".join(lines))
    return path


def read_images(path):
    return [frame.image for frame in open_video(path)]


def count_target_pixels(image):
    """Count the pixels of the synthetic target's red that have its contrast, which blur removes."""
    red = image[..., 2]
    return np.count_nonzero((red > 140) & (cv2.absdiff(image[..., 1], cv2.blur(image[..., 1], (9, 9))) > 20))


def find_changed_box(first, second, threshold=45):
    return cv2.boundingRect(np.uint8(cv2.absdiff(first, second).max(2) > threshold))


def read_timing(path):
    """Return the container time of each frame, that of the tone's start, and that of the audio's end."""
    with av.open(path) as container:
        times = [frame.time for frame in container.decode(video=0)]
    with av.open(path) as container:
        chunks = list(container.decode(audio=0))
    loud = next(chunk for chunk in chunks if abs(chunk.to_ndarray()).max() > 0.2 * _get_full_scale(chunk))
    offset = np.argmax(abs(loud.to_ndarray()[0]) > 0.2 * _get_full_scale(loud)) / loud.sample_rate
    return np.array(times), loud.time + offset, chunks[-1].time + chunks[-1].samples / chunks[-1].sample_rate


def _get_full_scale(chunk):
    return 32768 if chunk.format.name.startswith("s16") else 1
