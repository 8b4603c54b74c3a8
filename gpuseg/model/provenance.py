"""What a model remembers of the images that it was fitted on, and how it reads the next."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from gpuseg.base.band_names import COLOURS, NoSuchBandError, in_order, own_names
from gpuseg.base.missing import leave_out
from gpuseg.base.origin import reading_of
from gpuseg.base.sources import Source
from gpuseg.pipeline.appearance import Appearance
from gpuseg.pipeline.suitability import INSIST


@dataclass(frozen=True)
class Provenance:
    """A version-1 model has no prototypes, names or pixel size, and has `as_tagged` set."""

    appearance: Appearance
    band_names: tuple[str, ...] = ()  # of the model's bands, if they had names of their own
    empty_bands: tuple[int, ...] = ()  # that were left out of the images, from 0
    pixel_size: float | None = None  # in metres
    as_tagged: bool = False  # whether it was fitted on stored numbers: see `Image.as_tagged`
    shares: tuple[float, ...] = ()  # of the images, for each class of the fit

    def same_bands(
        self, source: Source, count: int, reading: Mapping[str, Any] | None, force: bool
    ) -> Source:
        """An image's bands that are the model's `count`, by name or else by place."""
        chosen = (reading_of(source) or {}).get("bands")
        # Whoever picks other bands than the fit's means them to stand in for those.
        picked = source.shape[2] == count and chosen not in (None, (reading or {}).get("bands"))
        if force or picked:
            if not (picked and own_names(self.band_names) <= {*COLOURS}):
                with suppress(NoSuchBandError):
                    source = in_order(source, self.band_names)
        else:
            source = self._by_name(source)
        whole = source.shape[2] == count + len(self.empty_bands)
        return leave_out(source, self.empty_bands) if whole else source

    def _by_name(self, source: Source) -> Source:
        try:
            return in_order(source, self.band_names)
        except NoSuchBandError as error:
            raise ValueError(
                f"the model was fitted on {len(self.band_names)} bands, "
                f"{', '.join(self.band_names)}, and {error}. If those are the same under other "
                "names, choose them in the model's order with --bands (bands= in Python). "
                f"{INSIST}"
            ) from None


def check_reading(fitted: Mapping[str, Any], given: Mapping[str, Any], named_alike: bool) -> None:
    """Other bands or another level may be just what another file needs; another `log` cannot."""
    if fitted.get("log") != given.get("log"):
        how = "with" if fitted.get("log") else "without"
        raise ValueError(f"the model was fitted {how} log: read the image {how} it too")
    defaults: dict[str, Any] = {"level": 0, "skip_glass": False, "raw": False}
    for name, default in (({} if named_alike else {"bands": "all"}) | defaults).items():
        then, now = fitted.get(name, default), given.get(name, default)
        if then != now:
            message = f"the model was fitted with {name} {then}, and the image is read with {now}"
            warnings.warn(message, stacklevel=5)


def common_reading(sources: Sequence[Source]) -> dict[str, Any] | None:
    """The reading options that all the files among `sources` share, or None with no file."""
    readings = [reading for reading in map(reading_of, sources) if reading is not None]
    if len({reading.get("log") for reading in readings}) > 1:
        raise ValueError("some images were opened with log and some without: open all alike")
    if not readings:
        return None
    return {k: v for k, v in readings[0].items() if all(other.get(k) == v for other in readings)}
