"""The bugs that writer.py can be given, each with what the judge has to say of it: an outcome, or a rule."""

# These twenty were chosen from the specification before there was any case for writers.
FIRST = {
    "column_major_strides": "wrong",
    "strides_in_bytes": "invalid",
    "big_endian_unannounced": "wrong",
    "view_dumped_in_memory_order": "wrong",
    "offset_lost": "wrong",
    "count_in_bytes": "invalid",
    "float16_as_bfloat16": "wrong",
    "scalar_as_vector": "wrong",
    "empty_tensor_left_out": "dropped",
    "ties_copied": "wrong",
    "equal_tensors_merged": "wrong",
    "text_length_in_characters": "invalid",
    "long_without_sign_byte": "wrong",
    "memo_wraps_at_256": "invalid",
    "storages_deflated": "writer.stored",
    "byteorder_with_newline": "writer.byteorder",
    "no_version": "writer.version",
    "short_binunicode": "writer.protocol",
    "location_cpu_0": "writer.location",
    "made_up_storage_class": "writer.storage-id",
}
# These break the rules, and the parts of rules, that those leave whole.
LATER = {
    "no_folder": "writer.prefix",
    "member_twice": "writer.prefix",
    "folder_in_latin1": "writer.entries",
    "version_without_newline": "writer.version",
    "unaligned": "writer.alignment",
    "crc_zero": "writer.crc",
    "crc_wrong": "writer.crc",
    "big_endian_announced": "writer.byteorder",
    "storage_alignment_in_words": "writer.records",
    "record_padded": "writer.storage-size",
    "id_of_six_items": "writer.storage-id",
    "empty_bytes_by_call": "writer.globals",
    "device_index_lost": "wrong",
    "flags_as_integers": "tensor.flags",
    "trainable_as_float_tensor": "writer.calls",
    "parameters_all_trainable": "writer.tensor",
    "keys_sorted": "wrong",
    "old_file_not_truncated": "invalid",
}
BUGS = FIRST | LATER
