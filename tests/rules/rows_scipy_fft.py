from sample_calls import complex_normal, normal, positive, row
from scipy import fft


def along_one(name):
    return row(lambda x: getattr(fft, name)(x, 4, axis=0, norm="ortho", workers=1), normal(3, 2))


def over_axes(name):
    return row(lambda x: (getattr(fft, name)(x), getattr(fft, name)(x, s=(2, 4))), normal(3, 3))


def trigonometric(function, type):
    norms = [{}, {"norm": "ortho"}, {"norm": "forward", "orthogonalize": True}, {"n": 5}]
    return row(lambda x: [function(x, type, **norm) for norm in norms], normal(4))


ROWS = [
    *map(along_one, "fft ifft rfft irfft hfft ihfft".split()),
    *map(over_axes, "fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn dctn idctn dstn idstn".split()),
    *(trigonometric(function, type) for function in (fft.dct, fft.idct, fft.dst, fft.idst) for type in (1, 2, 3, 4)),
    row(lambda z: fft.dct(z, n=2, axis=0), complex_normal(3, 2)),
    row(lambda x: fft.fftshift(x) * fft.ifftshift(x, axes=0), normal(3, 2)),
    row(lambda d: (fft.fftfreq(4, d), fft.rfftfreq(5, d)), positive()),
]
