"""The detector, embedder and depth wrappers, on tiny random models where real weights are large."""

import numpy as np
import pytest
import torch
import transformers as tf

from spatioroute import Cache, Scene, SpatioRouteError
from spatioroute.models.settings import Settings
from spatioroute.models.vision.depth import DepthModel
from spatioroute.models.vision.detector import Detector
from spatioroute.models.vision.embedder import Embedder
from spatioroute.scenes.library import DEMO
from tests.tiny import small_vision, tokenizer

PICTURE = Scene(DEMO).read([0])[0]
TEXT = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 280}


def saved(folder, model, processor):
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def test_owlv2_equals_its_own_forward_pass(tmp_path):
    config = tf.Owlv2Config(
        text_config=TEXT | {"max_position_embeddings": 32}, vision_config=small_vision(), projection_dim=32
    )
    model = tf.Owlv2ForObjectDetection(config).eval()
    for parameter in model.parameters():
        parameter.data.normal_(std=0.2)
    processor = tf.Owlv2Processor(
        tf.Owlv2ImageProcessor(size={"height": 64, "width": 64}), tokenizer(model_max_length=32)
    )
    found = Detector(Settings(detector=saved(tmp_path, model, processor), device="cpu"), Cache())(PICTURE, ["sofa"])
    with torch.no_grad():
        output = model(**processor(text=["a photo of a sofa"], images=PICTURE, return_tensors="pt"))
    (expected,) = processor.post_process_grounded_object_detection(output, threshold=0, target_sizes=[(480, 640)])
    gaps = np.abs(found.boxes[:, None] * [640, 480, 640, 480] - expected["boxes"].numpy()).max(axis=2)
    assert gaps.min(axis=1).max() < 12
    assert np.allclose(found.scores[:, 0], (2.5 * expected["scores"][gaps.argmin(axis=1)]).clip(0, 1.5), atol=0.05)


def test_grounding_dino_scores_each_name(tmp_path):
    backbone = tf.SwinConfig(embed_dim=8, depths=[1, 1, 1, 1], num_heads=[1, 1, 1, 1], out_indices=[2, 3, 4])
    sizes = {
        "d_model": 32,
        "encoder_layers": 1,
        "decoder_layers": 2,
        "encoder_ffn_dim": 32,
        "decoder_ffn_dim": 32,
        "num_queries": 6,
    }
    config = tf.GroundingDinoConfig(
        backbone_config=backbone, text_config=TEXT | {"model_type": "bert", "vocab_size": 1100}, **sizes
    )
    words = {f"unused{n}": n for n in range(1100) if n not in (0, 100, 101, 102, 103, 1012, 1050, 1051, 1052)}
    words |= {
        "[PAD]": 0,
        "[UNK]": 100,
        "[CLS]": 101,
        "[SEP]": 102,
        "[MASK]": 103,
        ".": 1012,
        "sofa": 1050,
        "trash": 1051,
        "can": 1052,
    }
    images = tf.GroundingDinoImageProcessor(size={"shortest_edge": 128, "longest_edge": 192})
    folder = saved(
        tmp_path,
        tf.GroundingDinoForObjectDetection(config),
        tf.GroundingDinoProcessor(images, tf.BertTokenizer(vocab=words)),
    )
    found = Detector(Settings(detector=folder), Cache())(PICTURE, ["sofa", "trash can"])
    assert found.scores.shape == (6, 2) and found.boxes.shape == (6, 4)
    assert np.isfinite(found.scores).all()


@pytest.mark.weights
def test_detr_finds_a_chair_and_has_no_class_for_a_door():
    detector = Detector(Settings(detector="facebook/detr-resnet-50"), Cache())
    assert "door" not in detector.labels.values()
    assert max(detector(image, ["chair"]).scores.max(initial=0) for image in Scene(DEMO).sample(3).values()) > 0.5


def test_clip_embeds_and_the_cache_answers_the_second_time(tmp_path):
    model = tf.CLIPModel(tf.CLIPConfig(text_config=TEXT, vision_config=small_vision(), projection_dim=24))
    settings = Settings(
        embedder=saved(tmp_path, model, tf.CLIPImageProcessor(size={"shortest_edge": 64}, crop_size=64))
    )
    vectors, again = Embedder(settings, Cache())([PICTURE]), Embedder(settings, Cache())
    assert vectors.shape == (1, 24) and np.linalg.norm(vectors) == pytest.approx(1)
    assert np.array_equal(again([PICTURE]), vectors) and "_loaded" not in vars(again)


def depth_anything(folder, kind):
    backbone = tf.Dinov2Config(
        **small_vision(56) | {"patch_size": 14, "num_hidden_layers": 4},
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )
    sizes = {
        "reassemble_hidden_size": 32,
        "neck_hidden_sizes": [8, 8, 8, 8],
        "fusion_hidden_size": 8,
        "head_hidden_size": 8,
    }
    model = tf.DepthAnythingForDepthEstimation(
        tf.DepthAnythingConfig(backbone_config=backbone, depth_estimation_type=kind, max_depth=20, **sizes)
    )
    return saved(folder, model, tf.DPTImageProcessor(size={"height": 56, "width": 56}))


def test_depth_comes_back_at_the_size_of_the_image(tmp_path):
    depth = DepthModel(depth_anything(tmp_path, "metric"))(PICTURE)
    assert depth.shape == (480, 640) and 0 < depth.min() <= depth.max() <= 20


def test_relative_depth_is_refused(tmp_path):
    with pytest.raises(SpatioRouteError, match="relative depth"):
        DepthModel(depth_anything(tmp_path, "relative"))
