"""Makes `az://NAME` a folder under $FAKE_REMOTE, in every Python that has this on its path.

Such a path works only through etils.epath, and there by TensorFlow's file API, as `gs://` does.
"""

import os

from etils.epath import backend, gpath


class FakeRemote:
    def __getattr__(self, name):
        def local(value):
            if isinstance(value, str | os.PathLike):
                return os.fspath(value).replace("az://", os.environ["FAKE_REMOTE"] + "/")
            return value

        def call(*args, **kwargs):
            result = getattr(backend.tf_backend, name)(*map(local, args), **kwargs)
            if name == "glob":
                return [path.replace(os.environ["FAKE_REMOTE"] + "/", "az://") for path in result]
            return result

        return call


gpath._GPath._backend = property(
    lambda path: FakeRemote() if path._uri_scheme else backend.os_backend
)
