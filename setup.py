"""Packaging. Tool settings are in pyproject.toml."""

from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="tfds-ingest",
    version="0.1.0",
    description="TensorFlow Datasets builders for videos, images, rating logs, SVHN and YouTube-8M",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    package_dir={"": "datasets", "tfds_ingest.checksums": "checksums"},
    packages=[*find_packages("datasets"), "tfds_ingest.checksums"],
    package_data={"tfds_ingest": ["py.typed", "cli/*.html"], "tfds_ingest.checksums": ["*.tsv"]},
    entry_points={"console_scripts": ["tfds-ingest = tfds_ingest.cli.main:main"]},
    install_requires=[
        # Bounded because core/compat.py relies on names that TFDS keeps private.
        "tensorflow-datasets>=4.9.10,<4.10",
        "tensorflow>=2.20",
        "absl-py>=2",
        "array_record>=0.7",
        "av>=18",
        "backports.zstd>=1; python_version<'3.14'",
        "cloudpickle>=3",
        "deflate>=0.8",
        "etils[epath]>=1.12",
        "filelock>=3.15",
        "google-crc32c>=1.6",
        "imageio>=2.36",
        "jinja2>=3.1",
        "numpy>=2",
        "pillow>=11",
        "pillow-heif>=1",
        "polars>=2",
        "protobuf>=5",
        "pyarrow>=21",
        "python-calamine>=0.4",
        "scipy>=1.13",
        "simplejpeg>=1.8",
        "tqdm>=4.66",
        "urllib3>=2.2",
        "xxhash>=3.4",
        "zlib-ng>=1",
        # The `tfds` command and tfds.testing need these, and TFDS does not declare them.
        "apache-beam>=2.70",
        "dill",
        "importlib_resources",
        "mlcroissant",
    ],
    extras_require={
        "dev": [
            "grain",
            "hypothesis",
            "import-linter",
            "mypy",
            "pandas",
            "psutil",
            "pytest",
            "pytest-xdist",
            "ruff",
            "setuptools>=70.1",
            "torch==2.13.0",
            "xlsxwriter",
        ],
        # The peers of benchmarks/. torchcodec also needs the system's FFmpeg libraries.
        "bench": ["decord==0.6.0", "psutil", "torch==2.13.0", "torchcodec==0.13.0"],
    },
)
