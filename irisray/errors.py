"""Named refusals. Each message names the cause and can be shown to a user as it is."""


class IrisrayError(Exception):
    """Something the user can put right: never shown as a traceback."""


class UnusableImage(IrisrayError):
    """One image can't be enrolled or searched. A batch reports it and goes on."""


class UnreadableImage(UnusableImage):
    """The file is missing, empty, cut off, too large or not a picture."""


class NoEyeFound(UnusableImage):
    """The picture shows no iris, or too little of one."""


class SourceError(IrisrayError):
    """A manifest, a folder or their labels can't be used."""


class SettingsError(IrisrayError):
    """An option or a configuration is out of range or unknown."""


class ModelError(IrisrayError):
    """A model is missing, altered, or not the one that the templates were made with."""


class GalleryError(IrisrayError):
    """A gallery can't be opened or changed."""


class TrainingError(IrisrayError):
    """A training run can't start, resume or go on."""


class ServiceError(IrisrayError):
    """The service can't start."""
