"""From ratings to recommendations, also for users whom the fit never saw.

python ratings.py              on generated data
python ratings.py ratings.csv  on your own (user, item, rating) table
"""

import sys

import dcc

ratings = dcc.open(sys.argv[1]) if sys.argv[1:] else dcc.datasets.make_ratings((600, 200), density=0.2).matrix
train, test = dcc.holdout(ratings, 0.2)
model = dcc.LDCC().fit(train)
print(f"held-out perplexity: {model.perplexity(test):.3f}")
print(model.recommend(ratings, 3, rows=ratings.row_names[:2]).to_string(index=False))

# Cold start: a newcomer rates a few items, and is placed without refitting.
favourites = model.recommend(ratings, 5, rows=ratings.row_names[0])
first_ratings = favourites.assign(row="newcomer", value=favourites.prediction.round())[["row", "column", "value"]]
print(model.with_rows(first_ratings).recommend(first_ratings, 3).to_string(index=False))
