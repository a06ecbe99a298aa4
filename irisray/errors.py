"""Named refusals. Each message names the cause and can be shown to a user as it is."""

NO_EYE = "no eye found: take a close-up of one open eye that looks at the camera"


class IrisrayError(Exception):
    """Something the user can put right: never shown as a traceback."""


class UnusableImage(IrisrayError):
    """One image can't be enrolled or searched. A batch reports it and goes on."""


class UnreadableImage(UnusableImage):
    """The file is missing, empty, cut off, too large or not a picture."""


class NoEyeFound(UnusableImage):
    """The picture shows no open eye."""


class SeveralEyes(UnusableImage):
    """The picture shows more than one eye, and nothing says which is meant."""


class PoorQuality(UnusableImage):
    """The eye fails one of its spectrum's gates."""


class SourceError(IrisrayError):
    """A manifest, a folder or their labels can't be used."""


class SettingsError(IrisrayError):
    """An option or a configuration is out of range or unknown."""


class ModelError(IrisrayError):
    """A model is missing, altered, or not the one that the templates were made with."""


class GalleryError(IrisrayError):
    """A gallery can't be opened or changed."""


class NotFound(GalleryError):
    """A gallery has no such subject, image or token."""


class Conflict(GalleryError):
    """The name is taken."""


class ShardUnavailable(GalleryError):
    """A part of the service didn't answer, so no answer can be given."""


class TrainingError(IrisrayError):
    """A training run can't start, resume or go on."""


class ServiceError(IrisrayError):
    """The service can't start or be reached, or it refuses a request."""
