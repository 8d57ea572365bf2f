import numpy as np
from support import make_square_mask

from oast_mm.adaptation.pseudo_labels.pseudo_label import PseudoLabel
from oast_mm.adaptation.pseudo_labels.tracking import Observation, PseudoLabelTracker
from oast_mm.structures.frame import Frame

# The object, the object rotated, a large occluder as similar as that, a distractor, and an empty label.
APPEARANCES = {"o": (1, 0), "r": (0.8, 0.6), "P": (0.8, 0.6), "x": (0, 1), ".": (0, 0)}
STEP = 6


def make_object_mask(index):
    return make_square_mask(left=STEP * index, side=4)


def make_observation(index, code, location_prior=None):
    flow = np.full((8, 12, 2), (STEP / 96, 0), np.float32)
    frame = Frame(index, str(index), np.zeros((64, 96, 3), np.uint8), (64, 96), flow=flow)
    mask = make_object_mask(index) if code in "or" else make_square_mask(top=40) & (code in "xP")
    label = PseudoLabel(frame, index, location_prior=location_prior, probability=np.uint8(255) * mask)
    return Observation(label, np.array(APPEARANCES[code]))


def run_tracks(detected, visible):
    """Each frame's outcome: kept (k), found by a search (s) or excluded (-). Also the searched frames."""
    outcomes, searched = ["-"] * len(detected), []
    for track in PseudoLabelTracker().create_tracks(
        [make_observation(*pair) for pair in enumerate(detected)]
    ):
        while search := track.advance_to_search():
            index, prior = search.label.position, search.location_prior
            searched.append(index)
            is_found = visible[index] == "o" and prior[make_object_mask(index)].all()
            track.add_search_result(make_observation(index, "o" if is_found else ".", prior))
        for label in track.labels:
            outcomes[label.position] = "k" if label.location_prior is None else "s"
    return "".join(outcomes), sorted(searched)


def test_moving_object_is_tracked_both_ways_through_misses_and_distractors():
    assert run_tracks("...ooo.x.o", "oooooooooo") == ("ssskkksssk", [0, 1, 2, 6, 7, 8])


def test_search_stops_and_frames_are_excluded_while_the_object_is_absent():
    assert run_tracks("ooo..x..o.", "ooo.....oo") == ("kkk-----ks", [3, 4, 9])


def test_object_in_few_frames_is_not_tracked():
    observations = [make_observation(*pair) for pair in enumerate("....oo....")]
    assert PseudoLabelTracker().create_tracks(observations) == []


def test_large_occluder_is_excluded_but_a_rotated_object_is_kept():
    assert run_tracks("ooooPPPooo", "oooo...ooo")[0] == "kkkk---kkk"
    assert run_tracks("oooorrrooo", "oooo...ooo")[0] == "kkkkkkkkkk"
