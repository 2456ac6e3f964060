"""Documents shaped like Webdocs: Zipf words, topics and skewed lengths."""

from dataclasses import dataclass

import numpy as np

from tools.generator.tables import Model, alias_table, fixed_point, group_table, length_table, random_state

BANDS = 4096  # ranges of words drawn as equally likely; the commonest words get a band each
TOPIC_WORDS = 200
COMMON_WORDS = 100  # too common to belong to a topic
LENGTH_SPREAD = 0.6  # standard deviation of the logarithm of a document's length
ZIPF_EXPONENT = 1.2
ZIPF_SHIFT = 23  # Mandelbrot's flattening of the first ranks, as in text without its stop words


@dataclass(frozen=True)
class Documents:
    """The defaults give about 177 distinct words a document, as Webdocs has. A word's id is its rank."""

    words: float = 201  # mean length, repeats included
    vocabulary: int = 5_000_000
    topics: int = 200
    topic_share: float = 0.2

    def model(self, seed: int) -> Model:
        random = random_state(seed)
        bounds = np.unique(np.rint(np.geomspace(1, self.vocabulary + 1, BANDS))).astype(np.uint32)
        band_weights = -np.diff((bounds + (ZIPF_SHIFT - 0.5)) ** (1 - ZIPF_EXPONENT))
        topical = band_weights * (bounds[1:] > min(COMMON_WORDS, self.vocabulary))
        bands = random.choice(len(topical), (self.topics, TOPIC_WORDS), p=topical / topical.sum())
        topics = list(random.randint(bounds[bands], bounds[bands + 1]))

        log_median = np.log(self.words) - LENGTH_SPREAD**2 / 2
        logs = np.log(np.arange(1, int(np.exp(log_median + 4 * LENGTH_SPREAD)) + 2))
        log_normal = -logs - ((logs - log_median) / LENGTH_SPREAD) ** 2 / 2
        arguments = [
            *length_table(log_normal),
            *alias_table(1 / np.arange(1, self.topics + 1) ** 0.5),
            *group_table(topics),
            *alias_table(band_weights),
            bounds,
            int(fixed_point(self.topic_share)),
        ]
        return Model("documents", arguments, self.vocabulary + 1, longest=len(logs))
