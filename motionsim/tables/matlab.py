"""The variables of a MATLAB file as plain Python, with every array's shape kept.

pymatreader and SciPy's `simplify_cells` flatten grids of structs, or leave them unconverted.
"""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatlabOpaque

from motionsim._support import limits


def _squeezed(array: np.ndarray) -> Any:
    """One value, a list of cells or structs, a vector of numbers, or a grid of either."""
    array = array.squeeze()
    if array.size <= 1:
        return array.item() if array.size else None
    return array.tolist() if array.dtype == object and array.ndim == 1 else array


def _each(convert: Any, *arrays: np.ndarray) -> Any:
    """`convert` of the elements at each place in arrays of one shape."""
    results = np.empty(arrays[0].shape, object)
    for place in np.ndindex(results.shape):
        results[place] = convert(*(array[place] for array in arrays))
    return _squeezed(results)


def _from_scipy(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or isinstance(value, MatlabOpaque):
        return None  # a sparse matrix, or an object that only MATLAB can read
    if fields := value.dtype.names:
        return _each(lambda record: {name: _from_scipy(record[name]) for name in fields}, value)
    return _each(_from_scipy, value) if value.dtype == object else _squeezed(np.asarray(value))


def _from_hdf5(node: Any) -> Any:
    """HDF5 holds MATLAB's arrays transposed, and their cells as references."""
    if isinstance(node, h5py.Group):
        fields = {name: node[name] for name in sorted(node) if not name.startswith("#")}
        if fields and all(map(_is_field_of_struct_array, fields.values())):
            return _each(
                lambda *links: {
                    name: _from_hdf5(node.file[link])
                    for name, link in zip(fields, links, strict=True)
                },
                *(field[()].T for field in fields.values()),
            )
        return {name: _from_hdf5(field) for name, field in fields.items()}
    if node.attrs.keys() & {"MATLAB_empty", "MATLAB_object_decode"}:
        return None
    limits.CELLS.check(node.size)
    array = np.asarray(node[()]).T
    if h5py.check_ref_dtype(node.dtype):
        return _each(lambda link: _from_hdf5(node.file[link]), array)
    if node.attrs.get("MATLAB_class") in (b"char", "char"):
        lines = np.atleast_2d(array.squeeze()).astype("<u2")
        return _squeezed(np.array([line.tobytes().decode("utf-16-le") for line in lines]))
    return _squeezed(array)


def _is_field_of_struct_array(node: Any) -> bool:
    is_links = isinstance(node, h5py.Dataset) and h5py.check_ref_dtype(node.dtype)
    return bool(is_links) and "MATLAB_class" not in node.attrs


def is_version_7_3(path: Path) -> bool:
    """Whether the file is HDF5, which does not keep variables and fields in the order written."""
    return bool(h5py.is_hdf5(path))


def read_variables(path: Path) -> dict[str, Any]:
    """Each variable. A struct is a dict, and a grid of cells or structs is an array of objects."""
    if is_version_7_3(path):
        with h5py.File(path) as file:
            return _from_hdf5(file)
    return {name: _from_scipy(value) for name, value in loadmat(path).items() if name[0] != "_"}
