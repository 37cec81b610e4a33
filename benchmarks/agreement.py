"""How often our answers equal plain `generate`'s at the default precision.

python benchmarks/agreement.py SQA3D_FOLDER VIDEO... asks 500 SQA3D test questions, spread over the videos.
The tuned loop, which is stock transformers too, shows how far rounding alone moves answers.
"""

import sys
from pathlib import Path

from baselines import Baseline, Stock, TunedLoop

from spatioroute import SpatialAgent
from spatioroute.evals.benchmarks.datasets import load_dataset, sample
from spatioroute.models.settings import Settings

QUESTIONS = 500


def plain_loop(stock):
    """`generate` for each question. Only the vision tower's output, the same for them all, is reused."""

    def loop(requests):
        images = [frame.image for frame in requests[0].frames]
        pixels = stock.inputs(stock.text(requests[0]), images)
        seen = stock.model.model.get_image_features(pixels["pixel_values"], return_dict=True)
        prompts = (stock.inputs(stock.text(request), images)["input_ids"] for request in requests)
        inputs = ({"input_ids": tokens, "mm_encoder_outputs": {"image": seen}} for tokens in prompts)
        return list(map(stock.generate, requests, inputs))

    return loop


def main(sqa3d, *videos):
    items = sample(load_dataset("sqa3d", Path(sqa3d)).items, QUESTIONS)
    stock, ours = Stock(Settings().name_of("model")), SpatialAgent("route-r")
    same, asked = {"ours": 0, "tuned loop": 0}, 0
    for number, video in enumerate(videos):
        share = items[number * len(items) // len(videos) : (number + 1) * len(items) // len(videos)]
        questions = [{"scene": video, "question": item.question, "situation": item.situation} for item in share]
        loops = plain_loop(stock), TunedLoop(stock, video, 10)
        plain, tuned = (SpatialAgent("route-r", model=Baseline(model=stock.name, loop=loop)) for loop in loops)
        expected = plain.batch(questions)
        for name, agent in (("ours", ours), ("tuned loop", tuned)):
            same[name] += sum(a.answer == b.answer for a, b in zip(agent.batch(questions), expected, strict=True))
        asked += len(questions)
        print(f"{stock.model.dtype}, of {asked} answers, equal to plain generate's: {same}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
