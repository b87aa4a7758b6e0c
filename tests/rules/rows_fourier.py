import numpy as np
from numpy import fft
from sample_calls import complex_normal, normal, positive, row

NORMS = (None, "ortho", "forward")

ROWS = [
    row(lambda z: [fft.fft(z, norm=norm) * fft.ifft(z, norm=norm) for norm in NORMS], complex_normal(3)),
    row(lambda x: (fft.fft(x, 5, axis=0), fft.ifft(x, n=2), fft.fft(x, out=np.zeros((2, 3), complex))), normal(2, 3)),
    row(lambda x: [fft.rfft(x, n, 0, norm) for n in (None, 3, 6) for norm in NORMS], normal(4, 2)),
    row(lambda z: [fft.irfft(z, n, 0, norm) for n in (None, 3, 7) for norm in NORMS], complex_normal(3, 2)),
    row(lambda x: fft.irfft(fft.rfft(x) ** 2, 5), normal(5).astype(np.float32)),
    row(lambda x: fft.irfft(x), normal(3)),
    row(lambda z, x: (fft.hfft(z), fft.hfft(z, 5, norm="ortho"), fft.ihfft(x)), complex_normal(3), normal(4)),
    row(lambda z: (fft.fft2(z, norm="ortho"), fft.ifft2(z, s=(3, 2))), complex_normal(2, 3)),
    row(lambda x: (fft.fftn(x), fft.ifftn(x, (3, -1), axes=(0, 2))), normal(2, 2, 3)),
    row(lambda x: (fft.rfft2(x), fft.rfftn(x, axes=(2, 0)), fft.rfftn(x)), normal(3, 2, 3)),
    row(lambda z: (fft.irfft2(z), fft.irfft2(z, (3, 5)), fft.irfftn(z, axes=(1, 0))), complex_normal(2, 3)),
    row(lambda x: (fft.fftshift(x), fft.ifftshift(x), fft.fftshift(x, axes=-1)), normal(3, 4)),
    row(lambda d: (fft.fftfreq(5, d), fft.rfftfreq(4, d=d)), positive()),
]
