# SPDX-License-Identifier: GPL-2.0-or-later
#
# The columns of wide.dat are those that "bench wide" prints.
set terminal svg size 760,400 background 'white'
set output 'performance.svg'
set title 'How many times as fast vpmu is, on short (-1) and long (-20) work'
set logscale y 2
set yrange [0.5:*]
set xtics rotate by -45
set grid ytics
set offsets 0.5, 0.5
set key top left reverse Left
plot 'wide.dat' skip 1 using 0:($5 / $3):xtic(1) pointtype 7 title 'cachegrind', \
     '' skip 1 using 0:($9 / $6) pointtype 9 title 'icount with the insn plugin', \
     '' skip 1 using 0:($8 / $6) pointtype 13 title 'icount', \
     '' skip 1 using 0:($7 / $6) pointtype 5 title 'TCG, counting nothing', \
     1 linecolor 'black' notitle
