"""The model file: its archive, its header, its validation, and the released versions.

To change the format:

- Give a new field a default, and add ``name=Field(CODEC, has_default=True)`` to its record.
- Wrap the codec of a value for each training row in `TrainingData`, which a default file omits.
- Add the `Record` of a new member, link or noise model to the `TaggedUnion` ``MEMBER``, ``LINK`` or
  ``NOISE``. Code outside the package calls `register_record`.
- Keep the key of a renamed attribute, with ``key=Field(CODEC, attribute="new_name")``. A file names
  no class, so classes can be renamed freely.
- For any change to a released version, raise `model_file.VERSION` and add an upgrade to
  `migrations`.

On release, run ``python tests/saved_models.py``. It writes small models and their predictions to a
new directory of ``tests/model_files/``. The tests open every directory there; never rewrite one.
"""
