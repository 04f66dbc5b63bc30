#pragma once

// The pairing of rows with columns that has the least total cost, by shortest augmenting paths.
// Leaving a row alone costs 0, so only pairs that cost less are ever made. One warp does it all.

struct Row {
    float price;
    int column; // Its partner, or -1.
};

struct Column {
    float price, distance;
    int row; // Its partner, or -1.
    int reached_from, settled;
};

struct Nearest {
    float distance;
    int column;
};

// Lets the unsettled columns be reached from `row`, itself `reached` away, and gives the nearest.
template <class Cost>
__device__ Nearest reach_from(int row, float reached, Column* columns, int count, Cost cost) {
    Nearest nearest = {INFINITY, -1};
    for (int k = threadIdx.x; k < count; k += 32) {
        Column& column = columns[k];
        if (column.settled) continue;
        const float price = cost(row, k), distance = reached + price - column.price;
        if (price < 0 && distance < column.distance) {
            column.distance = distance;
            column.reached_from = row;
        }
        if (column.distance < nearest.distance) nearest = {column.distance, k};
    }
    for (int gap = 16; gap > 0; gap /= 2) {
        const Nearest other = {__shfl_xor_sync(~0u, nearest.distance, gap),
                               __shfl_xor_sync(~0u, nearest.column, gap)};
        const bool is_tied = other.distance == nearest.distance;
        if (is_tied ? other.column < nearest.column : other.distance < nearest.distance) {
            nearest = other;
        }
    }
    return nearest;
}

// Pairs `start`, moving other rows along or leaving one of them alone, whichever costs least.
template <class Cost>
__device__ void add_row(int start, Row* rows, Column* columns, int count, Cost cost) {
    for (int k = threadIdx.x; k < count; k += 32) {
        columns[k].distance = INFINITY;
        columns[k].settled = false;
    }
    float reached = 0, cost_of_leaving = INFINITY;
    int leaver = start, end = -1;
    for (int row = start;;) {
        const float base = reached - rows[row].price;
        if (base < cost_of_leaving) {
            cost_of_leaving = base;
            leaver = row;
        }
        const Nearest nearest = reach_from(row, base, columns, count, cost);
        reached = fminf(nearest.distance, cost_of_leaving);
        if (!(nearest.distance < cost_of_leaving)) break;
        if (nearest.column % 32 == (int)threadIdx.x) columns[nearest.column].settled = true;
        row = columns[nearest.column].row;
        if (row < 0) {
            end = nearest.column;
            break;
        }
    }
    __syncwarp();
    for (int k = threadIdx.x; k < count; k += 32) {
        if (!columns[k].settled || k == end) continue;
        rows[columns[k].row].price += reached - columns[k].distance;
        columns[k].price -= reached - columns[k].distance;
    }
    __syncwarp();
    if (threadIdx.x == 0) {
        rows[start].price = reached;
        if (end < 0) {
            end = rows[leaver].column;
            rows[leaver].column = -1;
        }
        while (end >= 0) {
            const int row = columns[end].row = columns[end].reached_from;
            const int given_up = rows[row].column;
            rows[row].column = end;
            end = given_up;
        }
    }
    __syncwarp();
}

// `cost(row, column)` is asked only of rows for which `takes_part(row)`.
template <class TakesPart, class Cost>
__device__ void assign(Row* rows, int row_count, Column* columns, int column_count,
                       TakesPart takes_part, Cost cost) {
    for (int k = threadIdx.x; k < row_count; k += 32) rows[k] = {0, -1};
    for (int k = threadIdx.x; k < column_count; k += 32) columns[k] = {0, 0, -1, -1, false};
    __syncwarp();
    for (int first = 0; first < row_count; first += 32) {
        const int mine = first + threadIdx.x;
        unsigned waiting = __ballot_sync(~0u, mine < row_count && takes_part(mine));
        for (; waiting; waiting &= waiting - 1) {
            add_row(first + __ffs(waiting) - 1, rows, columns, column_count, cost);
        }
    }
    __syncwarp();
}
