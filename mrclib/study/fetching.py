"""Downloads everything that a profile needs, ahead of time."""

from mrclib import profiles
from mrclib.config import Config
from mrclib.data import benchmarks, splits
from mrclib.errors import Unavailable
from mrclib.models.encoder import load_pretrained


def fetch_all(profile: str, baselines: bool = False) -> None:
    """Get all that can be had, print where it is, and then report all that cannot."""
    configs = [Config(profile=profile, data=data) for data in profiles.DATA]
    files = {
        (c.data, part) for c in configs if not splits.is_embedded(c) for part in splits.parts(c)
    }
    for name in profiles.ENCODERS if baselines else ():
        configs.append(Config(profile=profile, **profiles.encoder(name, profile)))
    failures = []
    for name, part in sorted(files):
        try:
            print(benchmarks.locate(name, part))
        except Unavailable as error:
            failures.append(str(error))
    for name, config in {config.encoder: config for config in configs}.items():
        try:
            load_pretrained(config)  # This downloads exactly the files that a run opens.
            print(name)
        except Unavailable as error:
            failures.append(str(error))
    if failures:
        raise Unavailable("\n".join(failures))
