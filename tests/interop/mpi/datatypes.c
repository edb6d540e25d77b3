/* Derived datatypes, which reach UCP as callbacks that pack and unpack. */
#include "mpi/parts.h"

/* Ways to lay out a row of ints. Each element of a type holds three. */
enum layout { DENSE, VECTOR, INDEXED, STRUCT, LAYOUTS };
enum { PER_ELEMENT = 3, GAP = -1 };

static const struct {
    int extent;
    int places[PER_ELEMENT];
} layouts[LAYOUTS] = {
    [DENSE] = {3, {0, 1, 2}},
    [VECTOR] = {5, {0, 2, 4}},
    [INDEXED] = {7, {6, 0, 1}},
    [STRUCT] = {4, {0, 2, 3}},
};

static MPI_Datatype make_type(enum layout layout)
{
    MPI_Datatype type;
    if (layout == DENSE)
        MPI_Type_contiguous(PER_ELEMENT, MPI_INT, &type);
    else if (layout == VECTOR)
        MPI_Type_vector(PER_ELEMENT, 1, 2, MPI_INT, &type);
    else if (layout == INDEXED)
        MPI_Type_indexed(2, (int[]){1, 2}, (int[]){6, 0}, MPI_INT, &type);
    else
        MPI_Type_create_struct(2, (int[]){1, 2}, (MPI_Aint[]){0, 2 * sizeof(int)},
                               (MPI_Datatype[]){MPI_INT, MPI_INT}, &type);
    MPI_Type_commit(&type);
    return type;
}

static size_t bytes_of(enum layout layout, int elements)
{
    return (size_t)elements * (size_t)layouts[layout].extent * sizeof(int);
}

static int *make_gaps(enum layout layout, int elements)
{
    return memset(zeroed(bytes_of(layout, elements)), GAP, bytes_of(layout, elements));
}

static int *make_row(enum layout layout, int elements, int rank)
{
    int *row = make_gaps(layout, elements);
    for (int i = 0; i < elements * PER_ELEMENT; i++)
        row[i / PER_ELEMENT * layouts[layout].extent + layouts[layout].places[i % PER_ELEMENT]] =
            rank << 24 | i;
    return row;
}

static void pass_row(struct ring ring, enum layout sent, enum layout received, int elements)
{
    MPI_Datatype sent_type = make_type(sent);
    MPI_Datatype received_type = make_type(received);
    int *row = make_row(sent, elements, ring.rank);
    int *place = make_gaps(received, elements);
    int *expected = make_row(received, elements, ring.left);
    MPI_Status status;
    MPI_Sendrecv(row, elements, sent_type, ring.right, 0, place, elements, received_type, ring.left,
                 0, MPI_COMM_WORLD, &status);
    EXPECT(count_of(&status, received_type) == elements);
    EXPECT(memcmp(place, expected, bytes_of(received, elements)) == 0);
    free(expected);
    free(place);
    free(row);
    MPI_Type_free(&received_type);
    MPI_Type_free(&sent_type);
}

void check_datatypes(struct ring ring)
{
    static const int sizes[] = {TINY, SMALL, MEDIUM, LARGE};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        int elements = sizes[i] / (PER_ELEMENT * (int)sizeof(int)) + 1;
        for (enum layout layout = DENSE; layout < LAYOUTS; layout++)
            pass_row(ring, layout, (layout + 1) % LAYOUTS, elements);
    }
}
